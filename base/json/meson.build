sources += files(
  'json.cpp',
  'scanner.cpp',
  'tree.cpp',
  'write.cpp',
)
