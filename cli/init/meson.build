sources += files(
  'draft.cpp',
  'registries.cpp',
)
