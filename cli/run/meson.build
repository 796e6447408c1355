sources += files(
  'logins.cpp',
  'logs.cpp',
  'report.cpp',
  'summary.cpp',
  'uncaught.cpp',
)
