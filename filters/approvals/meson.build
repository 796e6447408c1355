sources += files(
  'approvals.cpp',
  'model.cpp',
  'operations.cpp',
  'question.cpp',
  'wording.cpp',
)
