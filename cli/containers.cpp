#include "cli/containers.hpp"

#include "proxy/control/public_folder.hpp"

namespace postern {

void set_up_sidecar(const Server& server, const Settings& settings,
                    const std::filesystem::path& runtime_dir, Listeners& listeners) {
  const bool has_ipv6 = std::filesystem::exists("/proc/net/if_inet6");
  for (const char* text : {"127.0.0.1", "::1"}) {
    const IpAddress loopback = IpAddress::parse(text).value_or(IpAddress{});
    if (loopback.is_v4() || has_ipv6) listen_for_redirects(loopback, settings.listen, listeners);
  }
  PublicFolder(runtime_dir / "sidecar").write_trust(server.trust(), container_trust_folder);
}

Option runtime_dir_option() {
  return {"--runtime-dir", "DIR", "Where `serve` publishes what containers mount [/run/postern]"};
}

std::filesystem::path runtime_dir(const Arguments& arguments) {
  return arguments.one("--runtime-dir").value_or("/run/postern");
}

Option containers_set_dns_option() {
  return {"--containers-set-dns", "", "Promise that every Docker container is started with --dns"};
}

}  // namespace postern
