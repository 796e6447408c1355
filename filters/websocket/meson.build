sources += files(
  'websocket.cpp',
)
