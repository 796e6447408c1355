sources += files(
  'history.cpp',
  'logins.cpp',
  'logs.cpp',
  'name.cpp',
  'report.cpp',
  'summary.cpp',
  'uncaught.cpp',
)
