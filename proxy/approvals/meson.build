sources += files(
  'always.cpp',
  'client.cpp',
  'sources.cpp',
  'url_scopes.cpp',
  'view.cpp',
)
