sources += files(
  'error_reply.cpp',
  'jsonrpc.cpp',
  'messages.cpp',
  'rules.cpp',
)
