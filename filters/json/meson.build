sources += files(
  'arguments.cpp',
  'charset.cpp',
  'json.cpp',
)
