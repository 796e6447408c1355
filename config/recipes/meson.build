generated += custom_target('embedded_recipes.cpp',
  output: 'embedded_recipes.cpp',
  depfile: 'embedded_recipes.d',
  command: [find_program('python3'), files('../../tools/embed.py'), meson.current_source_dir(), '@OUTPUT@', '@DEPFILE@'],
)
