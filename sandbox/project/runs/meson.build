sources += files(
  'history.cpp',
  'pruning.cpp',
  'record.cpp',
  'recorder.cpp',
  'undo.cpp',
)
