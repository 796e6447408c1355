sources += files(
  'approvals.cpp',
  'model.cpp',
  'operations.cpp',
  'question.cpp',
  'reading.cpp',
  'wording.cpp',
)
