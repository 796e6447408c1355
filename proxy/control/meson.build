sources += files(
  'approval_commands.cpp',
  'commands.cpp',
  'network_reconciler.cpp',
  'public_folder.cpp',
  'reloader.cpp',
  'socket.cpp',
  'watcher.cpp',
)
