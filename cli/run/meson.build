sources += files(
  'backend.cpp',
  'logins.cpp',
  'logs.cpp',
  'serving.cpp',
  'summary.cpp',
  'taints.cpp',
  'uncaught.cpp',
)
