sources = files(
  'assumed_taints.cpp',
  'audit_source.cpp',
  'authority.cpp',
  'ca.cpp',
  'check.cpp',
  'command.cpp',
  'console.cpp',
  'containers.cpp',
  'diff.cpp',
  'env.cpp',
  'explain.cpp',
  'init.cpp',
  'inject.cpp',
  'log.cpp',
  'logout.cpp',
  'project_scope.cpp',
  'redirect.cpp',
  'reload.cpp',
  'run.cpp',
  'run_history.cpp',
  'runs.cpp',
  'sandbox_name.cpp',
  'serve.cpp',
  'suggest.cpp',
  'taints.cpp',
  'test.cpp',
  'undo.cpp',
)
subdir('approvals')
subdir('run')
uses = [console, proxy, sandbox, advisor]
needs = [dependency('simdjson')]
