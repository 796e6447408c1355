sources += files(
  'backend.cpp',
  'ceiling.cpp',
  'rule_check.cpp',
)
