sources += files(
  'followers.cpp',
  'inventory.cpp',
  'log_file.cpp',
  'recent_rows.cpp',
  'row.cpp',
  'snapshots.cpp',
)
