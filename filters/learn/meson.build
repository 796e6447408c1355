sources += files(
  'learn.cpp',
)
