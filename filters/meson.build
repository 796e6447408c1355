sources = files(
  'call.cpp',
  'chain.cpp',
  'enforce.cpp',
  'filter.cpp',
  'hop_by_hop.cpp',
  'message.cpp',
  'offline.cpp',
  'operation.cpp',
  'pass.cpp',
  'refusal_reply.cpp',
  'rehearing.cpp',
)
subdir('coding')
subdir('credentials')
subdir('events')
subdir('git')
subdir('graphql')
subdir('inference')
subdir('json')
subdir('jsonrpc')
subdir('learn')
subdir('masking')
subdir('mcp')
subdir('normalise')
subdir('redact')
subdir('rest')
subdir('sigv4')
subdir('websocket')
uses = [policy, config]
uses += [dependency('zlib'), dependency('libzstd'), dependency('libbrotlidec')]
filters = declare_dependency(
  link_with: static_library('filters', sources, dependencies: uses + [dependency('simdjson'), dependency('libcrypto')]),
  dependencies: uses,
)
