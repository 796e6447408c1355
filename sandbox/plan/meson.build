sources += files(
  'capsule_grants.cpp',
  'hints.cpp',
  'image_grants.cpp',
  'plan.cpp',
  'wasi.cpp',
)
