project('postern', 'cpp',
  version: '0.2.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'buildtype=release', 'b_pie=true', 'b_ndebug=true'],
)

fs = import('fs')
cpp = meson.get_compiler('cpp')
if cpp.get_id() != 'clang'
  error('postern needs Clang: GCC 12 miscompiles ordinary co_await operands. ' +
        'Run ./dev build, or set CXX=clang++-19.')
endif

add_project_arguments(
  '-Wconversion', '-Wno-sign-conversion', '-Wshadow', '-Wimplicit-fallthrough',
  '-Wno-missing-field-initializers',
  '-fstack-protector-strong', '-fstack-clash-protection', '-D_GLIBCXX_ASSERTIONS',
  cpp.get_supported_arguments('-fcf-protection=full', '-mbranch-protection=standard'),
  get_option('optimization') == '0' ? [] : ['-D_FORTIFY_SOURCE=2'],
  '-ffunction-sections', '-fdata-sections', '-fno-plt',
  language: 'cpp',
)
add_project_link_arguments(
  '-Wl,-z,relro,-z,now,-z,noexecstack', '-Wl,--gc-sections',
  language: 'cpp',
)

# The branch counts of `./dev profile`. A function that has changed since is compiled without them.
if get_option('buildtype') == 'release'
  # Named by its content, so that new counts rebuild every object. Those of two profiles do not link.
  profile = 'postern-@0@.profdata'.format(fs.hash('tools/postern.proftext', 'sha256').substring(0, 16))
  configure_file(
    input: 'tools/postern.proftext',
    output: profile,
    command: [find_program('llvm-profdata-' + cpp.version().split('.')[0], 'llvm-profdata'),
              'merge', '@INPUT@', '-o', '@OUTPUT@'],
  )
  add_project_arguments(
    '-fprofile-instr-use=' + profile,
    '-Wno-profile-instr-out-of-date', '-Wno-profile-instr-unprofiled',
    language: 'cpp',
  )
endif

root = declare_dependency(
  include_directories: '.',
  dependencies: [dependency('boost', version: '>=1.81'), dependency('fmt'), dependency('threads')],
)

subdir('guest')

# Each layer is a library that may include those before it. tools/check_includes.py has the arrows.
layers = ['base', 'policy', 'certs', 'config', 'filters', 'advisor', 'sandbox', 'proxy', 'console', 'cli']
foreach layer : layers
  # A layer sets `sources` and `uses`, which its users get too, and may add to these.
  needs = []
  generated = []
  objects = []
  subdir(layer)

  # A folder's files are compiled as one unit, since they include the same headers and those take
  # most of the time. So the names in their anonymous namespaces must differ.
  includes = {}
  foreach source : sources
    folder = fs.parent(source)
    includes += {folder: includes.get(folder, '') + '#include "@0@"\n'.format(folder / fs.name(source))}
  endforeach
  units = []
  foreach folder, lines : includes
    units += configure_file(
      input: 'tools/unit.cpp.in',
      output: folder.underscorify() + '.unit.cpp',
      configuration: {'includes': lines},
    )
  endforeach
  set_variable(layer, declare_dependency(
    link_with: static_library(layer, units, generated, objects: objects, dependencies: uses + needs),
    dependencies: uses,
  ))
endforeach

sanitizer_options = get_option('b_sanitize') == 'none' ? [] : static_library('sanitizer_options',
  'test/sanitizer_options.cpp',
  cpp_args: '-DPOSTERN_SANITIZER_OPTIONS="@0@"'.format(meson.project_build_root() / 'sanitizer.options'),
)

# With the C library's allocator a request costs 5 to 7% more. A sanitizer brings its own.
allocator = get_option('b_sanitize') == 'none' ? dependency('libtcmalloc_minimal') : []

postern = executable('postern', 'cli/main.cpp',
  cpp_args: '-DPOSTERN_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [cli, dependency('CLI11'), allocator],
  link_whole: sanitizer_options,
  install: true,
)
subdir('deploy')

if get_option('tests')
  subdir('test/unit')
  subdir('test/fuzz')
endif
if get_option('benchmarks')
  subdir('bench/micro')
endif
