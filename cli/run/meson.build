sources += files(
  'logs.cpp',
  'name.cpp',
  'plan.cpp',
  'project.cpp',
  'secrets.cpp',
)
