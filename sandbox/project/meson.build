sources += files(
  'draft.cpp',
  'project.cpp',
  'registries.cpp',
)
