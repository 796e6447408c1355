sources += files(
  'messages.cpp',
  'session.cpp',
  'upgrade.cpp',
)
