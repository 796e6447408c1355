sources = files(
  'console.cpp',
)
subdir('http')
subdir('page')
subdir('screens')
subdir('sources')
uses = [proxy, sandbox, advisor]
