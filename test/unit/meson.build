sources = files(
  'certs/leaf_cache_test.cpp',
  'filters/events_test.cpp',
  'filters/inference_test.cpp',
  'filters/json_test.cpp',
  'filters/masking_test.cpp',
  'policy/destinations_test.cpp',
  'policy/patterns_test.cpp',
  'proxy/dns_map_test.cpp',
  'proxy/parsing_test.cpp',
  'proxy/primitives_test.cpp',
)
executable('unit_tests', sources,
  dependencies: [proxy, dependency('gtest_main'), cpp.find_library('rapidcheck')],
)
