sources = files(
  'call.cpp',
  'chain.cpp',
  'enforce.cpp',
  'filter.cpp',
  'operation.cpp',
  'pass.cpp',
  'refusal_reply.cpp',
  'rehearing.cpp',
  'response_coding.cpp',
  'whole_body.cpp',
)
subdir('credentials')
subdir('git')
subdir('graphql')
subdir('http')
subdir('inference')
subdir('jsonrpc')
subdir('learn')
subdir('masking')
subdir('mcp')
subdir('normalise')
subdir('redact')
subdir('rest')
subdir('upgrade')
subdir('websocket')
uses = [policy, config]
uses += [dependency('zlib'), dependency('libzstd'), dependency('libbrotlidec')]
filters = declare_dependency(
  link_with: static_library('filters', sources, dependencies: uses + [dependency('simdjson'), dependency('libcrypto')]),
  dependencies: uses,
)
