sources += files(
  'logins.cpp',
  'logs.cpp',
  'name.cpp',
)
