sources += files(
  'redact.cpp',
)
