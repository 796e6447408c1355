sources += files(
  'decoder.cpp',
  'response.cpp',
  'whole_body.cpp',
)
