sources += files(
  'overrides.cpp',
  'rest.cpp',
)
