sources += files(
  'listener.cpp',
  'lock.cpp',
  'page.cpp',
  'parameters.cpp',
  'server.cpp',
)
