sources += files(
  'container.cpp',
  'engine.cpp',
  'volumes.cpp',
)
