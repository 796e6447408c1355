// From the initramfs to the files that the host shares. Failures throw std::system_error.
#pragma once

#include "base/descriptor.hpp"

namespace postern::guest {

// Loads the modules, and makes the host's share the root. Gives the link to the host.
Descriptor boot();

}  // namespace postern::guest
