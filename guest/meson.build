# The guest program, as one static executable inside postern's own. Its flags are fixed, since no
# sanitizer or profile works in it.
guest_sources = [
  'guest/boot.cpp',
  'guest/container_entry.cpp',
  'guest/image.cpp',
  'guest/image_view.cpp',
  'guest/machine_init.cpp',
  'guest/main.cpp',
  'guest/network_relay.cpp',
  'guest/terminal.cpp',
]
# It shares these with postern. The linker drops the functions that it never calls, and with them
# the need for their libraries.
guest_shares = {
  'base': ['files', 'netlink', 'process', 'text'],
  'policy': ['address'],
  'proxy/identity': ['netlink', 'process_table', 'procfs', 'socket_owner'],
  'sandbox': ['program', 'plan/wasi', 'guest/multiplexer', 'guest/pump'],
  'sandbox/native': [
    'account', 'cgroup', 'channel', 'installation', 'landlock', 'loopback', 'mounts', 'own_files',
    'paths', 'port_watch', 'socket_maker', 'steps', 'system_calls', 'system_files', 'view',
  ],
}

own_lines = ''
foreach source : guest_sources
  own_lines += '#include "@0@"\n'.format(source)
endforeach
shared_lines = '#include <fmt/format.h>\n'
foreach folder, names : guest_shares
  foreach name : names
    shared_lines += '#include "@0@/@1@.cpp"\n'.format(folder, name)
  endforeach
endforeach
guest_unit = configure_file(
  input: '../tools/unit.cpp.in',
  output: 'guest.unit.cpp',
  configuration: {'includes': own_lines},
)
shared_unit = configure_file(
  input: '../tools/unit.cpp.in',
  output: 'shared.cpp',
  configuration: {'includes': shared_lines},
)

guest_objects = []
foreach name, unit : {'guest': guest_unit, 'shared': shared_unit}
  guest_objects += custom_target(name + '.o',
    input: unit,
    output: name + '.o',
    depfile: name + '.d',
    command: [
      cpp.cmd_array(), '-MD', '-MF', '@DEPFILE@', '-std=c++20', '-O1', '-I@SOURCE_ROOT@',
      '-DFMT_HEADER_ONLY', '-D_FORTIFY_SOURCE=2', '-D_GLIBCXX_ASSERTIONS', '-fPIE',
      '-fstack-protector-strong', '-ffunction-sections', '-fdata-sections',
      '-Wall', '-Wextra', '-Wno-missing-field-initializers', get_option('werror') ? '-Werror' : [],
      '-c', '@INPUT@', '-o', '@OUTPUT@',
    ],
  )
endforeach
guest_executable = custom_target('postern-guest',
  input: guest_objects,
  output: 'postern-guest',
  command: [
    cpp.cmd_array(), '-static-pie', '-fuse-ld=lld', '-s', '-Wl,--gc-sections', '@INPUT@', '-lseccomp',
    '-o', '@OUTPUT@',
  ],
)
wasmer_shim = custom_target('wasmer-shim.so',
  input: 'wasmer_shim.cpp',
  output: 'wasmer-shim.so',
  command: [
    cpp.cmd_array(), '-O1', '-shared', '-fPIC', '-nostdlib', '-fuse-ld=lld', '-s', '@INPUT@',
    '-o', '@OUTPUT@',
  ],
)
guest_embedded = custom_target('embedded.o',
  input: 'embedded.cpp',
  output: 'embedded.o',
  depends: [guest_executable, wasmer_shim],
  command: [cpp.cmd_array(), '-std=c++20', '-fPIC', '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
# Never built. It tells the linter of these files.
static_library('guest', guest_unit, 'embedded.cpp', 'wasmer_shim.cpp',
  dependencies: root,
  build_by_default: false,
)
