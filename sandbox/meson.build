sources = files(
  'environment.cpp',
  'exposed_secrets.cpp',
  'placeholders.cpp',
  'plan.cpp',
  'program.cpp',
)
subdir('firewall')
subdir('native')
subdir('project')
uses = [base, config]
sandbox = declare_dependency(
  link_with: static_library('sandbox', sources, dependencies: uses + [dependency('simdjson'), dependency('libmnl'), dependency('libseccomp'), dependency('re2'), dependency('boost', modules: ['json'], static: true)]),
  dependencies: uses,
)
