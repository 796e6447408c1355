sources += files(
  'json.cpp',
  'node.cpp',
  'scanner.cpp',
  'sparse_index.cpp',
  'tree.cpp',
  'write.cpp',
)
