#include "sandbox/firewall/network.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>

#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <simdjson.h>

#include "base/text.hpp"
#include "config/networks.hpp"
#include "sandbox/program.hpp"

namespace postern {
namespace {

using Json = simdjson::simdjson_result<simdjson::dom::element>;

// The engine, which may be empty, and the name that it knows.
std::pair<std::string_view, std::string_view> parts_of(std::string_view name) {
  return contains(name, ":") ? cut(name, ':') : std::pair(std::string_view(), name);
}

std::string text_of(const Json& json) {
  std::string_view text;
  return json.get(text) == simdjson::SUCCESS ? std::string(text) : "";
}

bool is_true(const Json& json) {
  bool value = false;
  return json.get(value) == simdjson::SUCCESS && value;
}

IpAddress address_in(const sockaddr* address) {
  return address->sa_family == AF_INET
             ? IpAddress::from_v4(&reinterpret_cast<const sockaddr_in*>(address)->sin_addr)
             : IpAddress::from_v6(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
}

IpRange subnet_of(IpAddress address, const IpAddress& mask) {
  unsigned prefix = address.is_v4() ? 96 : 0;
  for (std::size_t index = prefix / 8; index < mask.bytes.size(); ++index) {
    address.bytes[index] &= mask.bytes[index];
    prefix += std::popcount(mask.bytes[index]);
  }
  return {address, prefix};
}

// With their subnets, and without loopback and link-local ones.
std::vector<std::pair<IpAddress, IpRange>> addresses_of(const std::string& interface) {
  std::vector<std::pair<IpAddress, IpRange>> addresses;
  ifaddrs* first = nullptr;
  getifaddrs(&first);
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  for (const ifaddrs* item = first; item != nullptr; item = item->ifa_next) {
    const int family = item->ifa_addr != nullptr ? item->ifa_addr->sa_family : AF_UNSPEC;
    if (item->ifa_name != interface || (family != AF_INET && family != AF_INET6)) continue;
    const IpAddress address = address_in(item->ifa_addr);
    if (classify(address) != AddressClass::forbidden)
      addresses.emplace_back(address, subnet_of(address, address_in(item->ifa_netmask)));
  }
  return addresses;
}

// Docker does not report a gateway that it chose itself, so its bridge is asked. It takes the first
// free address of --ip-range, or else of the subnet.
IpAddress chosen_gateway(const std::string& bridge, const IpRange& subnet, const IpRange& pool) {
  for (const auto& [address, its_subnet] : addresses_of(bridge)) {
    if (subnet.contains(address)) return address;
  }
  IpAddress first = pool.first;
  if (first == subnet.first) first.bytes.back() |= 1;
  return first;
}

void add_subnets(Network& network, const Json& list, const char* subnet_key,
                 const char* gateway_key) {
  simdjson::dom::array items;
  if (list.get(items) != simdjson::SUCCESS) return;
  for (const auto item : items) {
    const auto subnet = IpRange::parse(text_of(item[subnet_key]));
    if (!subnet) continue;
    // Docker may add a prefix length.
    const auto gateway = IpAddress::parse(cut(text_of(item[gateway_key]), '/').first);
    const IpRange pool = IpRange::parse(text_of(item["IPRange"])).value_or(*subnet);
    network.subnets.push_back(*subnet);
    network.gateways.push_back(gateway ? *gateway
                                       : chosen_gateway(network.interface, *subnet, pool));
  }
}

// The shape of the answer tells the engine, since `docker` may be another name for Podman.
Network read_inspection(const std::string& name, const std::string& text) {
  simdjson::dom::parser parser;
  const Json json = parser.parse(text).at(0);
  const bool is_docker = !text_of(json["Driver"]).empty();
  Network network{name, is_docker ? Network::Owner::docker : Network::Owner::podman};
  if (is_docker) {
    network.interface = text_of(json["Options"]["com.docker.network.bridge.name"]);
    if (network.interface.empty()) network.interface = "br-" + text_of(json["Id"]).substr(0, 12);
    add_subnets(network, json["IPAM"]["Config"], "Subnet", "Gateway");
  } else {
    network.interface = text_of(json["network_interface"]);
    add_subnets(network, json["subnets"], "subnet", "gateway");
  }
  if (text_of(json[is_docker ? "Driver" : "driver"]) != "bridge" || network.subnets.empty() ||
      !is_plain_name(network.interface) || is_true(json[is_docker ? "Internal" : "internal"])) {
    throw std::runtime_error(
        fmt::format("the traffic of network '{}' does not pass a gateway on this machine: create "
                    "it with the bridge driver, and without --internal",
                    name));
  }
  // A rootless Docker, or one on another machine, has its bridges elsewhere. Podman makes a bridge
  // only when a container needs it.
  if (is_docker && if_nametoindex(network.interface.c_str()) == 0) {
    throw std::runtime_error(
        fmt::format("the bridge {} of network '{}' is not in this network namespace: run postern "
                    "on the host of a rootful Docker, or as a sidecar",
                    network.interface, name));
  }
  return network;
}

Network ask_engines(const std::string& name) {
  const auto [wanted, bare] = parts_of(name);
  std::optional<Network> found;
  std::vector<std::string> answers;
  for (const std::string engine : {"docker", "podman"}) {
    if (!wanted.empty() && wanted != engine) continue;
    const auto result = run_program({engine, "network", "inspect", std::string(bare)});
    if (!result || !result->succeeded) {
      answers.push_back(engine +
                        (result ? " said '" + result->complaint + "'" : " is not installed"));
      continue;
    }
    Network network = read_inspection(name, result->output);
    if (found && *found != network) {
      throw std::runtime_error(fmt::format(
          "Docker and Podman both have a network '{0}': say docker:{0} or podman:{0}", name));
    }
    found = std::move(network);
  }
  if (found) return std::move(*found);
  throw std::runtime_error(
      fmt::format("there is no network '{}' ({}): make it with `{} network create {}`", name,
                  join(answers, "; "), wanted.empty() ? "docker" : wanted, bare));
}

Network ask_kernel(const std::string& name) {
  Network network{.name = name, .interface = std::string(parts_of(name).second)};
  for (const auto& [address, subnet] : addresses_of(network.interface)) {
    network.gateways.push_back(address);
    network.subnets.push_back(subnet);
  }
  if (!network.gateways.empty()) return network;
  throw std::runtime_error(fmt::format(
      "there is no interface '{}' with a gateway's address: choose one from `ip -brief address`",
      network.interface));
}

}  // namespace

void require_network_name(const std::string& name) {
  if (const auto fault = fault_in_network_name(name)) throw std::runtime_error(*fault);
}

Network find_network(const std::string& name) {
  require_network_name(name);
  Network network = parts_of(name).first == "interface" ? ask_kernel(name) : ask_engines(name);
  std::partition(network.gateways.begin(), network.gateways.end(), std::mem_fn(&IpAddress::is_v4));
  return network;
}

}  // namespace postern
