sources += files(
  'logs.cpp',
  'name.cpp',
)
