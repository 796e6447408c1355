// Puts what is built here into postern's own executable.
#include <string_view>

#define POSTERN_EMBED(name, file)                                                               \
  asm(".section .rodata\n" #name "_start:\n.incbin \"" file "\"\n" #name "_end:\n.previous\n"); \
  extern "C" [[gnu::visibility("hidden")]] const char name##_start[], name##_end[];             \
  std::string_view name() { return {name##_start, name##_end}; }

namespace postern {

POSTERN_EMBED(guest_program, "guest/postern-guest")
POSTERN_EMBED(wasmer_shim, "guest/wasmer-shim.so")

}  // namespace postern
