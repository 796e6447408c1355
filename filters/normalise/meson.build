sources += files(
  'normalise.cpp',
)
