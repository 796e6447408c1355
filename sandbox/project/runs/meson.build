sources += files(
  'diff.cpp',
  'history.cpp',
  'pruning.cpp',
  'record.cpp',
  'recorder.cpp',
  'undo.cpp',
)
