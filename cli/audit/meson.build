sources += files(
  'reader.cpp',
)
