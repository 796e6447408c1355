sources += files(
  'held.cpp',
  'taints.cpp',
)
