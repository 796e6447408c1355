sources += files(
  'follower.cpp',
  'handover.cpp',
  'inheritance.cpp',
  'predecessors.cpp',
  'protocol.cpp',
  'rules_message.cpp',
  'service_manager.cpp',
)
