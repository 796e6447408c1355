sources += files(
  'abstract_socket.cpp',
  'buffer.cpp',
  'console_port.cpp',
  'loop.cpp',
  'loop_thread.cpp',
  'raw_channel.cpp',
  'signal.cpp',
  'socket.cpp',
  'stream.cpp',
  'task.cpp',
  'task_group.cpp',
  'thread_pool.cpp',
)
