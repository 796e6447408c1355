#pragma once

namespace postern {

namespace confine {
class Claims;
}

// Netlink sockets that were made in a sandbox's network namespace, which an unprivileged postern
// cannot enter. Whoever is given them keeps copies.
struct SandboxNetwork {
  int socket_table = -1;
  int conntrack = -1;
  confine::Claims* claims = nullptr;  // For a sandbox whose callers are in a virtual machine.

  explicit operator bool() const { return socket_table >= 0; }
};

}  // namespace postern
