// DNS over UDP and over TCP.
#pragma once

#include <functional>
#include <string>

#include "base/descriptor.hpp"
#include "config/limits.hpp"
#include "policy/address.hpp"
#include "proxy/net/channel.hpp"

namespace postern {

// Gives the reply, or nothing.
using DnsHandler = std::function<std::string(std::string_view message, const IpAddress& source)>;

// A non-blocking UDP socket. Throws std::runtime_error, naming the address.
Descriptor bind_datagrams(const SocketAddress& address);

// It runs until it is cancelled.
Task<> serve_dns_datagrams(Descriptor bound, DnsHandler handler);
// It ends when the worker begins to drain.
Task<> serve_dns_stream(Descriptor accepted, IpAddress source, DnsHandler handler,
                        const Limits& limits, Drain& drain);

}  // namespace postern
