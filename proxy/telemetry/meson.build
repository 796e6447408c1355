sources += files(
  'audit_log.cpp',
  'health.cpp',
  'metrics.cpp',
  'record.cpp',
  'recorder.cpp',
  'trace_context.cpp',
)
