sources += files(
  'rest.cpp',
)
