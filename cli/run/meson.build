sources += files(
  'history.cpp',
  'logs.cpp',
  'name.cpp',
  'report.cpp',
  'summary.cpp',
  'uncaught.cpp',
)
