sources += files(
  'json.cpp',
  'log_format.cpp',
  'node.cpp',
  'scanner.cpp',
  'sparse_index.cpp',
  'tree.cpp',
  'write.cpp',
)
