#include "cli/containers.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "base/files.hpp"
#include "base/text.hpp"
#include "proxy/control/public_folder.hpp"

namespace postern {
namespace {

void listen_for_prometheus(const ListenSettings& given, Listeners& listeners) {
  const char* text = secure_getenv("POSTERN_POD_IP");
  const auto own = IpAddress::parse(text == nullptr ? "" : text);
  const auto covers = [&](const SocketAddress& one) {
    return one.ip == own || one.ip.is_unspecified();
  };
  if (own && !given.admin.empty() && std::ranges::none_of(given.admin, covers))
    listeners.add({.admin = {{*own, given.admin.front().port}}}, Bind::even_if_absent);
}

}  // namespace

void set_up_sidecar(const Server& server, const Snapshot& snapshot,
                    const std::filesystem::path& runtime_dir, Listeners& listeners) {
  const Settings& settings = snapshot.settings;
  const bool has_ipv6 = std::filesystem::exists("/proc/net/if_inet6");
  for (const char* text : {"127.0.0.1", "::1"}) {
    const IpAddress loopback = IpAddress::parse(text).value_or(IpAddress{});
    if (loopback.is_v4() || has_ipv6) listen_for_redirects(loopback, settings.listen, listeners);
  }
  listen_for_prometheus(settings.listen, listeners);
  const PublicFolder folder(runtime_dir / "sidecar");
  folder.write_trust(server.trust(), container_trust_folder);
  // The chart cannot work out git's settings, so its variables have git include these.
  const Workload& workload =
      snapshot.workload_of(IpAddress::parse("127.0.0.1").value_or(IpAddress{}));
  write_atomically(folder.path() / trust_file::git,
                   to_gitconfig(workload_environment(workload, container_trust_folder)),
                   std::filesystem::perms(0644));
}

std::optional<std::chrono::seconds> await_scrape(const Arguments& arguments) {
  const auto text = arguments.one("--await-scrape");
  if (!text) return std::nullopt;
  const auto seconds =
      parse_unsigned(text->substr(0, text->size() - (text->ends_with('s') ? 1 : 0)));
  if (!seconds || *seconds > 3600)
    throw std::runtime_error("--await-scrape takes a number of seconds, up to 3600");
  return std::chrono::seconds(*seconds);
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
