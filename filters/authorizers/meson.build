sources += files(
  'answer.cpp',
  'authorizers.cpp',
  'body_start.cpp',
  'graphql_operations.cpp',
  'input.cpp',
  'message_question.cpp',
  'operations.cpp',
  'scrubber.cpp',
)
