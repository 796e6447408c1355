sources += files(
  'callbacks.cpp',
  'client.cpp',
  'fields.cpp',
  'server.cpp',
  'session.cpp',
)
