sources += files(
  'logs.cpp',
  'name.cpp',
  'plan.cpp',
)
