sources += files(
  'buffer.cpp',
  'jobs.cpp',
  'loop.cpp',
  'loop_thread.cpp',
  'raw_channel.cpp',
  'signal.cpp',
  'socket.cpp',
  'stream.cpp',
  'task.cpp',
  'thread_pool.cpp',
)
