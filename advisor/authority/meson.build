sources += files(
  'channel.cpp',
  'closure.cpp',
  'compare.cpp',
  'configured.cpp',
  'json.cpp',
  'neighbourhood.cpp',
  'pattern.cpp',
  'recipient.cpp',
  'report.cpp',
  'since.cpp',
  'text.cpp',
  'witness.cpp',
)
