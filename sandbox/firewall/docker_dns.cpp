#include "sandbox/firewall/docker_dns.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include <fmt/core.h>

#include "base/text.hpp"
#include "sandbox/firewall/docker_daemon.hpp"
#include "sandbox/program.hpp"

namespace postern {
namespace {

// From this version on, the host's resolvers may be asked from the host wherever they are: those
// with an IPv6 address at first, and a host can gain one at any time.
constexpr std::uint64_t first_version_that_leaks = 26;
// Until this one, so is an IPv6 resolver that was given to Docker.
constexpr std::uint64_t first_version_that_keeps_given_ipv6 = 28;

bool host_resolves_on_loopback() {
  std::ifstream file("/etc/resolv.conf");
  for (std::string line; std::getline(file, line);) {
    std::string keyword;
    std::string address;
    std::istringstream(line) >> keyword >> address;
    if (keyword == "nameserver" && (address.starts_with("127.") || address == "::1")) return true;
  }
  return false;
}

// A version that cannot be read is taken for the one that leaks in most ways.
std::uint64_t major_version() {
  const auto answer = run_program({"docker", "version", "--format", "{{.Server.Version}}"});
  const auto major = answer ? parse_unsigned(cut(answer->output, '.').first) : std::nullopt;
  return major.value_or(first_version_that_leaks);
}

// What must be done about the daemon, so that lookups leave from inside the container.
std::optional<std::string> remedy_for(const DockerDaemon& daemon, std::uint64_t version) {
  if (daemon.resolvers.empty()) {
    return fmt::format(R"(put "dns": ["YOUR IPV4 RESOLVER"] in {} and restart Docker)",
                       daemon.config_file);
  }
  const auto is_ipv6 = [](const std::string& address) { return contains(address, ":"); };
  if (version >= first_version_that_leaks && version < first_version_that_keeps_given_ipv6 &&
      std::ranges::any_of(daemon.resolvers, is_ipv6)) {
    return fmt::format(R"(leave only IPv4 addresses under "dns" in {} and restart Docker)",
                       daemon.config_file);
  }
  if (!daemon.needs_restart) return std::nullopt;
  return fmt::format("restart Docker, which has not read {} since that last changed",
                     daemon.config_file);
}

}  // namespace

void require_no_dns_bypass(const Network& network) {
  // The default bridge has no such resolver.
  const bool is_default = network.name == "bridge" || network.name == "docker:bridge";
  if (network.owner != Network::Owner::docker || is_default) return;
  const std::uint64_t version = major_version();
  if (version < first_version_that_leaks && !host_resolves_on_loopback()) return;
  const auto remedy = remedy_for(DockerDaemon::find(), version);
  if (!remedy) return;
  throw std::runtime_error(fmt::format(
      "Docker would resolve names for network '{}' from this host, around postern: {}, or start "
      "every container with --dns {} (as `postern env` does) and pass --containers-set-dns",
      network.name, *remedy, network.gateways.front().text()));
}

}  // namespace postern
