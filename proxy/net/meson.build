sources += files(
  'block_queue.cpp',
  'buffer.cpp',
  'loop.cpp',
  'loop_thread.cpp',
  'raw_channel.cpp',
  'relay_budget.cpp',
  'signal.cpp',
  'socket.cpp',
  'stream.cpp',
  'task.cpp',
  'task_group.cpp',
  'thread_pool.cpp',
)
