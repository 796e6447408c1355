sources = files(
  'files.cpp',
  'log.cpp',
  'process.cpp',
  'round_trip.cpp',
  'text.cpp',
)
subdir('json')
uses = [root]
needs = [dependency('simdjson'), dependency('spdlog'), dependency('libcrypto')]
