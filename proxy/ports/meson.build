sources += files(
  'forwarder.cpp',
  'record.cpp',
)
