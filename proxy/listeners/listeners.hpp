// The sockets that a server takes connections from.
#pragma once

#include <vector>

#include "base/named_descriptors.hpp"
#include "config/settings.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/telemetry/health.hpp"
#include "proxy/telemetry/metrics.hpp"

namespace postern {

// What each kind of descriptor is called, between two processes too.
namespace socket_name {
constexpr std::string_view explicit_proxy = "explicit", transparent = "transparent",
                           admin = "admin", dns_tcp = "dns", dns_udp = "dns_udp",
                           control = "control", dns_answers = "dns_answers";
}  // namespace socket_name

struct Listeners {
  std::vector<Descriptor> explicit_proxy;
  std::vector<Descriptor> transparent;
  std::vector<Descriptor> admin;
  std::vector<Descriptor> dns_tcp;
  std::vector<Descriptor> dns_udp;  // Bound, and non-blocking like the rest.
  NamedDescriptors inherited;       // Those of the server before this one.

  // It uses an inherited socket where one has the address. Throws std::runtime_error.
  void add(const ListenSettings& settings, Bind binding);
  std::vector<SocketAddress> addresses() const;
  // "explicit=127.0.0.1:3128 admin=127.0.0.1:9901"
  std::string text() const;
  // All but the inherited ones that were not wanted.
  NamedDescriptors named() &&;
};

// Adds transparent and DNS listeners on this address, at the ports that the firewall redirects to,
// unless the `given` ones cover it.
void listen_for_redirects(const IpAddress& address, const ListenSettings& given,
                          Listeners& listeners);

// Accepts until it is cancelled. When descriptors run out it waits, and says so.
class Acceptor {
 public:
  using Take = std::function<void(Descriptor socket, SocketAddress peer)>;

  Acceptor(Health& health, Metrics& metrics);
  // One descriptor is held back for listeners that `report_health`, so that they can still do so.
  Task<> run(Descriptor listener, Take take, bool reports_health = false);
  // Only the connections that are waiting now.
  static void take_waiting(const Descriptor& listener, const Take& take);

 private:
  Health& health_;
  Counter errors_;
  Descriptor spare_;
};

}  // namespace postern
