// The console's socket: on loopback, and marked so that no proxy leads a workload to it.
#pragma once

#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "policy/address.hpp"

namespace postern::console {

struct Listener {
  SocketAddress address;
  Descriptor mark;  // It must outlast the socket.
  Descriptor socket;
};

// `written` is ADDRESS:PORT, or a port; 0 is any free one. Without it, the usual port is taken if
// it is free. Throws std::runtime_error.
Listener open_listener(const std::optional<std::string>& written);

}  // namespace postern::console
