sources += files(
  'draft.cpp',
  'project.cpp',
  'registries.cpp',
)
subdir('checkpoint')
subdir('runs')
