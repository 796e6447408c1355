sources = files(
  'environment.cpp',
  'placeholders.cpp',
  'program.cpp',
)
subdir('container')
subdir('firewall')
subdir('guest')
subdir('kubernetes')
subdir('native')
subdir('plan')
subdir('project')
subdir('vm')
generated += guest_embedded
uses = [base, config]
needs = [
  dependency('dl'),
  dependency('libcrypto'),
  dependency('libseccomp'),
  dependency('re2'),
  dependency('simdjson'),
  dependency('yaml-cpp'),
]
