sources += files(
  'client.cpp',
  'connection.cpp',
  'protocol.cpp',
)
