sources += files(
  'report.cpp',
)
