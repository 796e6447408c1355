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
needs = [
  dependency('dl'),
  dependency('libcrypto'),
  dependency('libmnl'),
  dependency('libseccomp'),
  dependency('re2'),
  dependency('simdjson'),
  dependency('yaml-cpp'),
]
