sources += files(
  'hints.cpp',
  'plan.cpp',
)
