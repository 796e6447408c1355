sources += files(
  'answer.cpp',
  'authorizers.cpp',
  'body_start.cpp',
  'graphql_operations.cpp',
  'input.cpp',
  'operations.cpp',
  'scrubber.cpp',
)
