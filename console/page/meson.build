generated += custom_target('embedded_page.cpp',
  output: 'embedded_page.cpp',
  depfile: 'embedded_page.d',
  command: [
    find_program('python3'), files('../../tools/embed.py'),
    meson.current_source_dir(), '@OUTPUT@', '@DEPFILE@', '.html', '.css', '.js', '.svg',
  ],
)
