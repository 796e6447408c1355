sources = files(
  'files.cpp',
  'log.cpp',
  'process.cpp',
  'text.cpp',
)
subdir('json')
uses = [root]
needs = [dependency('simdjson'), dependency('spdlog'), dependency('libcrypto')]
