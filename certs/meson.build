sources = files(
  'ca.cpp',
  'leaf_cache.cpp',
  'openssl.cpp',
  'pem.cpp',
  'tls.cpp',
)
uses = [base, dependency('openssl', version: '>=3.0')]
