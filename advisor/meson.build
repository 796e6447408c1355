sources = files(
  'cases.cpp',
  'nearest_miss.cpp',
  'offline.cpp',
)
uses = [filters]
advisor = declare_dependency(
  link_with: static_library('advisor', sources, dependencies: uses),
  dependencies: uses,
)
