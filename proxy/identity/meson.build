sources += files(
  'container_names.cpp',
  'ebpf_identifier.cpp',
  'files.cpp',
  'hook.cpp',
  'identifier.cpp',
  'inspector.cpp',
  'netlink.cpp',
  'proc_identifier.cpp',
  'proc_readiness.cpp',
  'procfs.cpp',
  'reports.cpp',
)
