sources += files(
  'commands.cpp',
  'network_reconciler.cpp',
  'public_folder.cpp',
  'reloader.cpp',
  'socket.cpp',
  'watcher.cpp',
)
