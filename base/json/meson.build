sources += files(
  'json.cpp',
  'log_format.cpp',
  'scanner.cpp',
  'tree.cpp',
  'write.cpp',
)
