// The sandbox's network. No interface leads out of it, so no packet can leave, whatever becomes
// of the rules. They only lead connections to sockets that the proxy holds.
#pragma once

#include <cstdint>
#include <vector>

#include "sandbox/native/system.hpp"

namespace postern::confine {

// The order of the sockets.
enum ProxySocket : std::uint8_t {
  transparent,
  dns_tcp,
  dns_udp,
  socket_table,  // These two are for asking who made a connection.
  conntrack,
  v4_resets,  // For PortWatch.
  v6_resets,
  socket_maker,  // The sandbox's first process adds this one.
};

// Whether postern listens there, inside every sandbox.
bool is_proxy_port(std::uint16_t port);

// In a new network namespace.
std::vector<Descriptor> set_up_loopback();

}  // namespace postern::confine
