sources += files(
  'dialler.cpp',
  'pool.cpp',
  'resolver.cpp',
  'search_list.cpp',
)
