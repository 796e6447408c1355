sources = files(
  'audit_source.cpp',
  'ca.cpp',
  'check.cpp',
  'command.cpp',
  'containers.cpp',
  'env.cpp',
  'explain.cpp',
  'init.cpp',
  'log.cpp',
  'logout.cpp',
  'redirect.cpp',
  'reload.cpp',
  'run.cpp',
  'serve.cpp',
  'suggest.cpp',
  'test.cpp',
)
subdir('run')
uses = [proxy, sandbox, advisor]
cli = declare_dependency(
  link_with: static_library('cli', sources, dependencies: uses + [dependency('simdjson')]),
  dependencies: uses,
)
