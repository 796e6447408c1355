// This process's rights, and what starting another takes.
#pragma once

#include <string>
#include <vector>

#include <linux/capability.h>

namespace postern {

// Whether this thread may use it, in its own user namespace.
bool has_capability(unsigned capability);

// As exec(3) takes its arguments and its environment: with a null at the end.
std::vector<char*> pointers_to(std::vector<std::string>& words);

}  // namespace postern
