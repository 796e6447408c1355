sources += files(
  'audit_log.cpp',
  'audit_queue.cpp',
  'health.cpp',
  'metrics.cpp',
  'record.cpp',
  'recorder.cpp',
  'refusal_budget.cpp',
)
