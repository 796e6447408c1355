// The files that a guest boots from: the guest program as /init, and the modules that it loads.
#pragma once

#include "sandbox/vm/kernel.hpp"

namespace postern::confine {

// `cache` keeps the last one for each kernel. Throws std::runtime_error.
fs::path initramfs_for(const Kernel& kernel, const fs::path& cache);

}  // namespace postern::confine
