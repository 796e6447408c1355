sources += files(
  'https_server.cpp',
  'serving_certificate.cpp',
  'webhook.cpp',
)
