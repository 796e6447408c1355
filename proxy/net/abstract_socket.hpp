// Unix sockets with abstract names. Like a TCP port, such a name belongs to one network namespace,
// and is gone when its process is.
#pragma once

#include <string_view>

#include "base/descriptor.hpp"

namespace postern {

// Both give a non-blocking socket of that type, or none, and then errno says why.
Descriptor bind_abstract(std::string_view name, int type);
Descriptor connect_abstract(std::string_view name, int type);

}  // namespace postern
