sources += files(
  'backend.cpp',
  'logins.cpp',
  'logs.cpp',
  'summary.cpp',
  'taints.cpp',
  'uncaught.cpp',
)
