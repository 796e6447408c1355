sources += files(
  'message.cpp',
  'names.cpp',
  'responder.cpp',
  'transport.cpp',
)
