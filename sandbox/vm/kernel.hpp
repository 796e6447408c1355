// A guest's kernel, and those of its modules that the guest program loads. Failures throw
// std::runtime_error, with what to install.
#pragma once

#include <vector>

#include "sandbox/native/system.hpp"

namespace postern::confine {

struct Kernel {
  fs::path image;
  fs::path modules;  // The folder.
};

// An empty path stands for the running one.
Kernel find_kernel(const fs::path& given);

// Each one's content, after those that it depends on.
std::vector<std::string> read_modules(const Kernel& kernel);

}  // namespace postern::confine
