sources += files(
  'arguments.cpp',
  'charset.cpp',
  'json.cpp',
  'scanner.cpp',
  'tree.cpp',
)
