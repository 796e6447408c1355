sources = files(
  'chain.cpp',
  'connection_admission.cpp',
  'decider.cpp',
  'detached_chain.cpp',
  'driver.cpp',
  'driver_messages.cpp',
  'driver_reevaluation.cpp',
  'driver_review.cpp',
  'enforce.cpp',
  'future.cpp',
  'metered_decoder.cpp',
  'no_exchange.cpp',
  'operation.cpp',
  'refusal_reply.cpp',
  'response_coding.cpp',
  'step.cpp',
  'stream_info.cpp',
  'tunnel.cpp',
  'whole_body.cpp',
)
subdir('http')

# The chain. Each phase asks the filters in this order, but for responses, which have their own.
chain = [
  'normalise',
  'learn',
  'approvals',  # It makes no filter, and reviews the denials that all below have deferred.
  'policy_local',
  'grpc',
  'git',
  'rest',
  'websocket',
  'graphql',
  'jsonrpc',
  'mcp',
  'redact',  # If it changes the body, all above authorize again.
  'upgrade',
  'ceiling',
  'authorizers',  # Above whatever spends.
  'quotas',  # Above 'inference', so that a call over its quota spends no budget.
  'quota_trailers',
  'redirects',  # Below whatever may deny a GET, to know whether its grant was needed.
  'inference',  # It builds a model call's head anew, so nothing above may prepare one.
  'credentials',  # Only what is allowed gets a secret, and a signature covers every change above.
  'form',
  'login',  # It sends a token request itself, as all above have prepared it.
  'taints',  # Below whatever reads a body, so that the store is asked after that has been read.
  'masking',
]
registered = ''
foreach filter : chain
  subdir(filter)
  registered += ' FILTER(@0@)'.format(filter)
endforeach
# A target of its own, so that a new filter has nothing else compiled again.
registry = static_library('registry', 'registry.cpp',
  cpp_args: '-DPOSTERN_FILTERS=' + registered,
  dependencies: config,
)

uses = [policy, config]
uses += [dependency('zlib'), dependency('libzstd'), dependency('libbrotlidec')]
needs = [dependency('simdjson'), dependency('libcrypto')]
objects = registry.extract_all_objects(recursive: false)
