sources += files(
  'initramfs.cpp',
  'kernel.cpp',
  'link.cpp',
  'machine.cpp',
  'qemu.cpp',
  'shares.cpp',
)
