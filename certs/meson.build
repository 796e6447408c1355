sources = files(
  'ca.cpp',
  'issuer.cpp',
  'leaf_cache.cpp',
  'openssl.cpp',
  'pem.cpp',
  'retired_cas.cpp',
  'tls.cpp',
)
uses = [base, dependency('openssl', version: '>=3.0')]
