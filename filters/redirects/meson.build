sources += files(
  'location.cpp',
  'mentions.cpp',
  'redirects.cpp',
)
