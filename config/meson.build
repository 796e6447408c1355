sources = files(
  'changes.cpp',
  'dead_patterns.cpp',
  'dead_rules.cpp',
  'diagnostics.cpp',
  'field.cpp',
  'inference.cpp',
  'input.cpp',
  'limits.cpp',
  'load_policy.cpp',
  'load_recipe.cpp',
  'load_settings.cpp',
  'networks.cpp',
  'read_confinement.cpp',
  'read_credentials.cpp',
  'read_destination.cpp',
  'read_endpoint.cpp',
  'read_inference.cpp',
  'read_middleware.cpp',
  'read_options.cpp',
  'read_route.cpp',
  'read_rules.cpp',
  'read_secret_source.cpp',
  'read_workloads.cpp',
  'redaction.cpp',
  'snapshot.cpp',
  'yaml.cpp',
)
subdir('recipes')
uses = [policy]
config = declare_dependency(
  link_with: static_library('config', sources, dependencies: uses + [dependency('yaml-cpp'), dependency('re2')]),
  dependencies: uses,
)
