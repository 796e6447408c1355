sources += files(
  'frame.cpp',
  'session.cpp',
  'websocket.cpp',
)
