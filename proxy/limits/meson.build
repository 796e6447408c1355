sources += files(
  'rate_limiter.cpp',
  'resource_limit.cpp',
)
