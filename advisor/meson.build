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
