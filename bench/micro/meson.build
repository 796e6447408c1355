sources = files(
  'graphql.cpp',
  'masking.cpp',
  'policy.cpp',
  'proxy.cpp',
  'rpc.cpp',
)
executable('micro', sources,
  dependencies: [
    proxy,
    advisor,
    dependency('benchmark'),
    cpp.find_library('benchmark_main'),
    dependency('simdjson'),
    dependency('yaml-cpp'),
  ],
)
