sources = files(
  'files.cpp',
  'log.cpp',
  'process.cpp',
  'text.cpp',
)
subdir('json')
uses = [root]
base = declare_dependency(
  link_with: static_library('base', sources, dependencies: uses + [dependency('simdjson'), dependency('spdlog'), dependency('libcrypto')]),
  dependencies: uses,
)
