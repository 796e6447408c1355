sources = files(
  'address.cpp',
  'address_rule.cpp',
  'admission.cpp',
  'authority.cpp',
  'glob.cpp',
  'host_index.cpp',
  'json_arguments.cpp',
  'methods.cpp',
  'model.cpp',
  'overlap.cpp',
  'path_selector.cpp',
  'path_spelling.cpp',
  'policy.cpp',
  'query.cpp',
  'quiet.cpp',
  'refusal.cpp',
  'taint_set.cpp',
  'target.cpp',
  'verdict.cpp',
)
uses = [base]
policy = declare_dependency(
  link_with: static_library('policy', sources, dependencies: uses),
  dependencies: uses,
)
