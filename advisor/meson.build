sources = files(
  'activity.cpp',
  'cases.cpp',
  'nearest_miss.cpp',
  'offline.cpp',
  'useless_rules.cpp',
)
subdir('audit')
subdir('authority')
subdir('suggest')
uses = [filters]
advisor = declare_dependency(
  link_with: static_library('advisor', sources, dependencies: uses),
  dependencies: uses,
)
