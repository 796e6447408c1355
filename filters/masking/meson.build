sources += files(
  'forms.cpp',
  'masked_body.cpp',
  'masker.cpp',
  'masking.cpp',
  'needles.cpp',
  'scanned_body.cpp',
)
