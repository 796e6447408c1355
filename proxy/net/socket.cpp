#include "proxy/net/socket.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
// After netinet/in.h, whose names it would otherwise define again.
#include <linux/netfilter_ipv4.h>

#include "proxy/net/console_port.hpp"

namespace postern {
namespace {

constexpr int max_unsent_to_client = 256 << 10;

void set_option(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

// Accepted sockets inherit these from their listener.
Descriptor new_socket(int family) {
  Descriptor socket(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return socket;
  set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  // A peer that vanishes, as a removed container does, is noticed in minutes and not in a day.
  set_option(socket.get(), SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket.get(), IPPROTO_TCP, TCP_KEEPIDLE, 120);
  return socket;
}

}  // namespace

NativeAddress NativeAddress::of(const SocketAddress& address) {
  NativeAddress native;
  if (address.ip.is_v4()) {
    sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(address.port)};
    std::memcpy(&v4.sin_addr, address.ip.v4_bytes(), sizeof v4.sin_addr);
    std::memcpy(&native.storage, &v4, native.size = sizeof v4);
  } else {
    sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(address.port)};
    std::memcpy(&v6.sin6_addr, address.ip.bytes.data(), sizeof v6.sin6_addr);
    std::memcpy(&native.storage, &v6, native.size = sizeof v6);
  }
  return native;
}

SocketAddress from_native(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    const auto& v4 = reinterpret_cast<const sockaddr_in&>(address);
    return {IpAddress::from_v4(&v4.sin_addr), ntohs(v4.sin_port)};
  }
  const auto& v6 = reinterpret_cast<const sockaddr_in6&>(address);
  return {IpAddress::from_v6(&v6.sin6_addr), ntohs(v6.sin6_port)};
}

Descriptor listen_on(const SocketAddress& address, Bind binding) {
  auto native = NativeAddress::of(address);
  Descriptor socket = new_socket(native.family());
  if (socket) {
    set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
    if (binding == Bind::even_if_absent) set_option(socket.get(), IPPROTO_IP, IP_FREEBIND, 1);
    // Identity by eBPF knows a connection by its SYN.
    set_option(socket.get(), IPPROTO_TCP, TCP_SAVE_SYN, 1);
    // The kernel would take megabytes for a client that has stalled, as if it were keeping up.
    set_option(socket.get(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, max_unsent_to_client);
    // Each family has its own listener, so that 0.0.0.0 and [::] can share a port.
    if (!address.ip.is_v4()) set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (bind(socket.get(), native.get(), native.size) == 0 && listen(socket.get(), SOMAXCONN) == 0)
      return socket;
  }
  throw std::runtime_error(fmt::format("cannot listen on {}: {}", address.text(), error_text()));
}

Task<Result<AsyncFd, std::string>> connect_to(SocketAddress address) {
  auto native = NativeAddress::of(address);
  Descriptor descriptor = new_socket(native.family());
  if (!descriptor ||
      (connect(descriptor.get(), native.get(), native.size) != 0 && errno != EINPROGRESS))
    co_return error_text();
  AsyncFd socket(std::move(descriptor));
  socket.write_would_block();
  while (!socket.may_write()) co_await socket.writable();
  if (const int error = take_socket_error(socket.get())) co_return error_text(error);
  // A pin or a model route may name loopback.
  if (classify(address.ip) == AddressClass::forbidden && is_console_port(address.port))
    co_return std::string(console_port_refusal);
  co_return std::move(socket);
}

int take_socket_error(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

SocketAddress local_address(int socket) {
  NativeAddress native;
  getsockname(socket, native.get(), &native.size);
  return from_native(*native.get());
}

std::optional<SocketAddress> original_destination(int socket, const IpAddress& peer) {
  NativeAddress native;
  // IP6T_SO_ORIGINAL_DST has the same number.
  const int failed = getsockopt(socket, peer.is_v4() ? SOL_IP : SOL_IPV6, SO_ORIGINAL_DST,
                                native.get(), &native.size);
  return failed == 0 ? std::optional(from_native(*native.get())) : std::nullopt;
}

bool is_own_address(const IpAddress& address) {
  auto native = NativeAddress::of({address, 0});
  const Descriptor probe(socket(native.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return !probe || bind(probe.get(), native.get(), native.size) == 0;
}

}  // namespace postern
