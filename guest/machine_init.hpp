// In a virtual machine: boots, makes the sandbox, and stands in for postern beside it.
#pragma once

namespace postern::guest {

[[noreturn]] void run_machine();

}  // namespace postern::guest
