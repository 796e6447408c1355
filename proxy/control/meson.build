sources += files(
  'approval_commands.cpp',
  'beacon.cpp',
  'commands.cpp',
  'description.cpp',
  'network_reconciler.cpp',
  'public_folder.cpp',
  'reloader.cpp',
  'socket.cpp',
  'watcher.cpp',
)
