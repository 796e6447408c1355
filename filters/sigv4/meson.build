sources += files(
  'aws_chunked.cpp',
  'resigner.cpp',
  'signature.cpp',
)
