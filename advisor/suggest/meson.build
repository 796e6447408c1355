sources += files(
  'downloads.cpp',
  'draft.cpp',
  'granted.cpp',
  'literal.cpp',
  'needs.cpp',
  'path_set.cpp',
  'rpc_paths.cpp',
  'scopes.cpp',
  'splice.cpp',
  'suggestion.cpp',
)
