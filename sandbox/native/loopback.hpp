// The sandbox's network. Its only interface is loopback, so no packet can leave, whatever becomes
// of the rules. They only lead connections to sockets that the proxy holds.
#pragma once

#include <cstdint>
#include <vector>

#include "sandbox/native/system.hpp"

namespace postern::confine {

// The order of the sockets. The last two are for asking who made a connection.
enum ProxySocket : std::uint8_t { transparent, dns_tcp, dns_udp, socket_table, conntrack };

// In a new network namespace.
std::vector<Descriptor> set_up_loopback();

}  // namespace postern::confine
