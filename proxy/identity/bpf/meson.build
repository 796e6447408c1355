# One object serves every kernel, because libbpf relocates its reads by the BTF that -g emits.
hook_object = custom_target('hook.o',
  input: 'hook.c',
  output: 'hook.o',
  depend_files: ['kernel.h', 'report.h'],
  command: [
    cpp.cmd_array(), '-x', 'c', '-target', 'bpf', '-mcpu=v3', '-O2', '-g',
    '-Wall', '-Wextra', get_option('werror') ? '-Werror' : [], '-fdebug-compilation-dir=.',
    '-I@SOURCE_ROOT@',
    '-idirafter', '/usr/include/@0@-linux-gnu'.format(host_machine.cpu_family()),
    '-c', '@INPUT@', '-o', '@OUTPUT@',
  ],
)
generated += custom_target('hook_object.cpp',
  input: hook_object,
  output: 'hook_object.cpp',
  command: [find_program('python3'), files('../../../tools/embed.py'), '@INPUT@', '@OUTPUT@'],
)
