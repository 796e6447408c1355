sources = files(
  'environment.cpp',
  'placeholders.cpp',
  'program.cpp',
)
subdir('firewall')
subdir('kubernetes')
subdir('native')
subdir('plan')
subdir('project')
uses = [base, config]
sandbox = declare_dependency(
  link_with: static_library('sandbox', sources, dependencies: uses + [
    dependency('dl'),
    dependency('libcrypto'),
    dependency('libmnl'),
    dependency('libseccomp'),
    dependency('re2'),
    dependency('simdjson'),
    dependency('yaml-cpp'),
  ]),
  dependencies: uses,
)
