// TCP sockets, in terms of our own addresses.
#pragma once

#include <chrono>
#include <optional>

#include <sys/socket.h>

#include "base/tcp/round_trip.hpp"
#include "policy/address.hpp"
#include "policy/refusal.hpp"
#include "proxy/net/loop.hpp"

namespace postern {

struct NativeAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  static NativeAddress of(const SocketAddress& address);
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  int family() const { return storage.ss_family; }
};
SocketAddress from_native(const sockaddr& address);

// Whether this machine must have the address already.
enum class Bind : std::uint8_t { only_if_present, even_if_absent };

// Throws std::runtime_error, naming the address.
Descriptor listen_on(const SocketAddress& address, Bind binding = Bind::only_if_present);
// The error says why not.
Task<Result<AsyncFd, std::string>> connect_to(SocketAddress address);

// From this round-trip time on, small flow-control windows cost much of a link's speed.
constexpr std::chrono::milliseconds far_round_trip{2};

inline bool is_far(int socket) { return tcp_round_trip(socket).least >= far_round_trip; }

int take_socket_error(int socket);
SocketAddress local_address(int socket);
// Where the client was connecting before the firewall redirected it. `peer` gives the family.
std::optional<SocketAddress> original_destination(int socket, const IpAddress& peer);
// Whether a connection to this address would stay on this machine.
bool is_own_address(const IpAddress& address);

}  // namespace postern
