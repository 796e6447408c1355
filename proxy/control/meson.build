sources += files(
  'commands.cpp',
  'reloader.cpp',
  'socket.cpp',
  'watcher.cpp',
)
