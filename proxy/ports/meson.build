sources += files(
  'forwarder.cpp',
  'record.cpp',
  'taint_gate.cpp',
)
