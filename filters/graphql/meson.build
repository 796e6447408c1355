sources += files(
  'arguments.cpp',
  'envelope.cpp',
  'graphql.cpp',
  'judge.cpp',
  'lexer.cpp',
  'parser.cpp',
)
