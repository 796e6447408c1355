sources += files(
  'claims.cpp',
  'multiplexer.cpp',
  'pump.cpp',
  'relayed_job.cpp',
)
