generated += custom_target('embedded_hosts.cpp',
  output: 'embedded_hosts.cpp',
  depfile: 'embedded_hosts.d',
  command: [find_program('python3'), files('../../tools/embed.py'), meson.current_source_dir(), '@OUTPUT@', '@DEPFILE@'],
)
