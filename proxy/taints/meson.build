sources += files(
  'account.cpp',
  'change_counter.cpp',
  'editor.cpp',
  'folder.cpp',
  'ledger.cpp',
  'replication.cpp',
  'taint_store.cpp',
)
