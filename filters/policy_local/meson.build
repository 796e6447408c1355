sources += files(
  'policy_local.cpp',
  'policy_text.cpp',
  'proposal.cpp',
  'under_ceilings.cpp',
)
