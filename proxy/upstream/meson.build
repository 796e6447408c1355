sources += files(
  'dialler.cpp',
  'fetch.cpp',
  'pool.cpp',
  'pool_dispatcher.cpp',
  'resolver.cpp',
)
