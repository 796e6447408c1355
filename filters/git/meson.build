sources += files(
  'commands.cpp',
  'git.cpp',
  'replies.cpp',
)
