sources += files(
  'counters.cpp',
  'follower.cpp',
  'handover.cpp',
  'inheritance.cpp',
  'predecessors.cpp',
  'protocol.cpp',
  'rules_message.cpp',
  'service_manager.cpp',
  'stale_workloads.cpp',
)
