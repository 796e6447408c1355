sources += files(
  'compute_pool.cpp',
  'rate_limiter.cpp',
  'resource_limit.cpp',
  'worker_turns.cpp',
)
