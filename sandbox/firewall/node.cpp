#include "sandbox/firewall/node.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include <fmt/core.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

std::string_view variable_or_empty(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

// /sys may show another namespace's interfaces, so the kernel is asked through a socket.
std::optional<std::string> name_of_a_bridge() {
  const Descriptor probe(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const std::unique_ptr<struct if_nameindex, void (*)(struct if_nameindex*)> all(if_nameindex(),
                                                                                 if_freenameindex);
  for (const auto* one = all.get(); one != nullptr && one->if_name != nullptr; ++one) {
    ethtool_drvinfo about{.cmd = ETHTOOL_GDRVINFO};
    ifreq request{};
    std::string_view(one->if_name).copy(request.ifr_name, IFNAMSIZ - 1);
    request.ifr_data = reinterpret_cast<char*>(&about);
    if (ioctl(probe.get(), SIOCETHTOOL, &request) == 0 &&
        list_has("bridge,openvswitch", about.driver))
      return one->if_name;
  }
  return std::nullopt;
}

// Whether a socket listens on port 10250.
bool has_kubelet() {
  for (const char* table : {"/proc/thread-self/net/tcp", "/proc/thread-self/net/tcp6"}) {
    const std::string text = read_whole(table).value_or("");
    if (std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
          return contains(line, ":280A 0000") && contains(line, ":0000 0A ");
        }))
      return true;
  }
  return false;
}

}  // namespace

std::optional<std::string> sign_of_a_node() {
  const auto pod = variable_or_empty("POSTERN_POD_IP");
  const auto node = variable_or_empty("POSTERN_NODE_IP");
  const bool knows_addresses = !pod.empty() && !node.empty();
  if (knows_addresses && pod == node) return "the pod has the node's address";
  if (has_kubelet()) return "a kubelet listens in it";
  const bool forwards = read_whole("/proc/sys/net/ipv4/ip_forward").value_or("").starts_with('1');
  if (const auto bridge = forwards ? name_of_a_bridge() : std::nullopt)
    return fmt::format("it routes for the bridge {}", *bridge);
  // Only the first namespace has this setting. A pod that is a virtual machine runs in its first.
  if (!knows_addresses && std::filesystem::exists("/proc/sys/net/core/netdev_max_backlog"))
    return "it is the machine's own";
  return std::nullopt;
}

}  // namespace postern
