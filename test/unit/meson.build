# Each stands in the folder of test/ that mirrors its subject.
sources = files(
  '../base/json_test.cpp',
  '../certs/leaf_cache_test.cpp',
  '../config/load_recipe_test.cpp',
  '../filters/credentials/masking_test.cpp',
  '../filters/driver_test.cpp',
  '../filters/http/events_test.cpp',
  '../filters/inference/inference_test.cpp',
  '../filters/redirects/redirects_test.cpp',
  '../policy/destinations_test.cpp',
  '../policy/patterns_test.cpp',
  '../proxy/dns/dns_map_test.cpp',
  '../proxy/net/loop_test.cpp',
  '../proxy/net/primitives_test.cpp',
  '../proxy/parsing_test.cpp',
  '../proxy/upstream/dispatcher_test.cpp',
)
executable('unit_tests', sources,
  dependencies: [proxy, advisor, dependency('gtest_main'), cpp.find_library('rapidcheck')],
)
