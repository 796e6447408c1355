sources += files(
  'decoder.cpp',
  'negotiation.cpp',
  'response.cpp',
  'whole_body.cpp',
)
