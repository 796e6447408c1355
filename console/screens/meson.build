sources += files(
  'answers.cpp',
  'authority.cpp',
  'budget.cpp',
  'explain.cpp',
  'json.cpp',
  'question_board.cpp',
  'run_activity.cpp',
  'runs.cpp',
  'traffic.cpp',
)
