sources += files(
  'charset.cpp',
  'decoder.cpp',
  'escape.cpp',
  'event_reader.cpp',
  'hop_by_hop.cpp',
  'message.cpp',
  'negotiation.cpp',
  'websocket_frame.cpp',
)
