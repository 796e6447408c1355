sources += files(
  'agents.cpp',
  'binaries.cpp',
  'draft.cpp',
  'home.cpp',
  'merge.cpp',
  'project.cpp',
  'registries.cpp',
  'repository.cpp',
  'run_index.cpp',
  'setup.cpp',
  'variables.cpp',
  'yaml_text.cpp',
)
