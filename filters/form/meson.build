sources += files(
  'form.cpp',
)
