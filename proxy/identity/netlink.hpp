// Questions to the kernel about connections.
#pragma once

#include <optional>
#include <vector>

#include "base/descriptor.hpp"
#include "policy/address.hpp"

namespace postern {

// Each of these belongs to the network namespace that its thread was in when it was made, or uses a
// copy of the netlink socket `made`.

class Conntrack {
 public:
  explicit Conntrack(int made = -1);
  // A redirect may change a connection's source port. This gives the source that the client's own
  // socket has. It needs CAP_NET_ADMIN.
  std::optional<SocketAddress> true_source(const SocketAddress& peer, const SocketAddress& local);

 private:
  Descriptor netlink_;
};

// The TCP sockets of one network namespace, by inode. A socket that nobody holds any more has 0.
class SocketTable {
 public:
  explicit SocketTable(int made = -1);
  std::optional<std::uint32_t> find(const SocketAddress& source, const SocketAddress& destination);
  // From any port. This walks the whole table.
  std::vector<std::uint32_t> find_all(const IpAddress& source, const SocketAddress& destination);

 private:
  Descriptor netlink_;
};

}  // namespace postern
