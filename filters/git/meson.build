sources += files(
  'commands.cpp',
  'git.cpp',
  'history.cpp',
  'ownership.cpp',
  'replies.cpp',
  'report.cpp',
)
