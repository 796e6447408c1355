sources += files(
  'client.cpp',
  'parser.cpp',
  'server.cpp',
  'wire.cpp',
  'writer.cpp',
)
