sources += files(
  'aws_chunked.cpp',
  'binding.cpp',
  'credentials.cpp',
  'exclusive.cpp',
  'filling.cpp',
  'placeholder.cpp',
  'places.cpp',
  'resigner.cpp',
  'secrets.cpp',
  'sigv4.cpp',
  'substitution.cpp',
)
