sources += files(
  'logins.cpp',
  'logs.cpp',
  'summary.cpp',
  'taints.cpp',
  'uncaught.cpp',
)
