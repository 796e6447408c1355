// What an engine knows about one of its networks. Failures throw std::runtime_error, with the
// cause and the fix.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "policy/address.hpp"

namespace postern {

struct Network {
  enum class Owner : std::uint8_t { docker, podman, host };

  std::string name;  // As it was asked for.
  Owner owner = Owner::host;
  std::string interface;
  std::vector<IpRange> subnets;
  std::vector<IpAddress> gateways;  // IPv4 first.

  bool operator==(const Network&) const = default;
};

// NAME, docker:NAME, podman:NAME or interface:NAME. It is then safe in a rule and in a path.
void require_network_name(const std::string& name);
// Blocks while the engines are asked.
Network find_network(const std::string& name);

}  // namespace postern
