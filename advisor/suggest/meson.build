sources += files(
  'draft.cpp',
  'literal.cpp',
  'needs.cpp',
  'path_set.cpp',
  'splice.cpp',
)
