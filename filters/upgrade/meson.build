sources += files(
  'session.cpp',
)
