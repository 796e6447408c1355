// Puts the guest program into postern's own executable.
#include <string_view>

asm(".section .rodata\n"
    "postern_guest_start:\n"
    ".incbin \"" POSTERN_GUEST
    "\"\n"
    "postern_guest_end:\n"
    ".previous\n");
extern "C" [[gnu::visibility("hidden")]] const char postern_guest_start[], postern_guest_end[];

namespace postern {

std::string_view guest_program() { return {postern_guest_start, postern_guest_end}; }

}  // namespace postern
