sources += files(
  'callbacks.cpp',
  'client.cpp',
  'fields.cpp',
  'receive_window.cpp',
  'server.cpp',
  'session.cpp',
)
