sources += files(
  'event_reader.cpp',
)
