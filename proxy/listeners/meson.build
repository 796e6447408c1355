sources += files(
  'listeners.cpp',
)
