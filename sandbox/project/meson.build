sources += files(
  'draft.cpp',
  'project.cpp',
  'registries.cpp',
  'run_index.cpp',
)
