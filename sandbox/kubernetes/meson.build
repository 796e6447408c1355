sources += files(
  'admission.cpp',
  'confine.cpp',
  'hazards.cpp',
  'manifest_edit.cpp',
  'manifest_parser.cpp',
  'manifest_value.cpp',
  'manifests.cpp',
  'members.cpp',
  'sidecar.cpp',
)
