sources += files(
  'answer.cpp',
  'approvals.cpp',
  'follow.cpp',
  'selector.cpp',
  'show.cpp',
)
