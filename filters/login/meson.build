sources += files(
  'fields.cpp',
  'login.cpp',
  'placeholders.cpp',
  'token_call.cpp',
  'token_reply.cpp',
  'token_request.cpp',
)
