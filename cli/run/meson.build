sources += files(
  'logs.cpp',
  'name.cpp',
  'uncaught.cpp',
)
