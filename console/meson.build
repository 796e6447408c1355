sources = files(
  'console.cpp',
)
subdir('http')
subdir('page')
subdir('screens')
subdir('sources')
uses = [proxy, sandbox, advisor]
console = declare_dependency(
  link_with: static_library('console', sources, dependencies: uses),
  dependencies: uses,
)
