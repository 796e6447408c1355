sources += files(
  'action.cpp',
  'headers.cpp',
  'hide_tools.cpp',
  'mcp.cpp',
  'own_path.cpp',
  'rules.cpp',
  'tool_list.cpp',
  'uri.cpp',
)
