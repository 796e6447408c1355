sources += files(
  'forms.cpp',
  'masked_body.cpp',
  'masker.cpp',
  'masking.cpp',
  'scanned_body.cpp',
  'secret_patterns.cpp',
)
