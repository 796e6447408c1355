sources = files(
  'files.cpp',
  'log.cpp',
  'netlink.cpp',
  'process.cpp',
  'text.cpp',
)
subdir('json')
subdir('tcp')
uses = [root]
needs = [dependency('simdjson'), dependency('spdlog'), dependency('libcrypto')]
