sources += files(
  'listener_group.cpp',
  'listeners.cpp',
)
