sources += files(
  'logins.cpp',
  'logs.cpp',
  'report.cpp',
  'summary.cpp',
  'taints.cpp',
  'uncaught.cpp',
)
