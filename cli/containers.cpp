#include "cli/containers.hpp"

#include <algorithm>

#include "cli/public_folder.hpp"
#include "sandbox/firewall/rules.hpp"

namespace postern {

void set_up_sidecar(const Server& server, const Settings& settings,
                    const std::filesystem::path& runtime_dir, Listeners& listeners) {
  const bool has_ipv6 = std::filesystem::exists("/proc/net/if_inet6");
  for (const char* text : {"127.0.0.1", "::1"}) {
    const IpAddress loopback = IpAddress::parse(text).value_or(IpAddress{});
    if (loopback.is_v4() || has_ipv6) listen_for_redirects(loopback, settings.listen, listeners);
  }
  PublicFolder(runtime_dir / "sidecar").write_trust(server.ca(), container_trust_folder);
}

void listen_for_redirects(const IpAddress& address, const ListenSettings& given,
                          Listeners& listeners) {
  const auto unless_among = [&](const std::vector<SocketAddress>& others, std::uint16_t port) {
    const auto covers = [&](const SocketAddress& other) {
      return other.port == port && other.ip.is_v4() == address.is_v4() &&
             (other.ip == address || other.ip.is_unspecified());
    };
    return std::ranges::any_of(others, covers) ? std::vector<SocketAddress>()
                                               : std::vector{SocketAddress{address, port}};
  };
  const auto ports = RedirectPorts::of(given);
  // Podman's gateway has its address only while a container runs.
  listeners.add({.transparent = unless_among(given.transparent, ports.transparent),
                 .dns = unless_among(given.dns, ports.dns)},
                Bind::even_if_absent);
}

}  // namespace postern
