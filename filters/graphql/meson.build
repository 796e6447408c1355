sources += files(
  'arguments.cpp',
  'envelope.cpp',
  'graphql.cpp',
  'judge.cpp',
  'lexer.cpp',
  'nested_fields.cpp',
  'parser.cpp',
)
