sources += files(
  'binding.cpp',
  'credentials.cpp',
  'escape.cpp',
  'exclusive.cpp',
  'placeholder.cpp',
  'places.cpp',
  'secrets.cpp',
  'substitution.cpp',
)
