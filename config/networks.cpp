#include "config/networks.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= 128 && is_alnum(name[0]) && is_alnum_or(name, "-_.");
}

std::optional<std::string> fault_in_network_name(std::string_view name) {
  const auto [owner, rest] = cut(name, ':');
  const bool has_owner = owner == "docker" || owner == "podman" || owner == "interface";
  if (is_plain_name(name) || (has_owner && is_plain_name(rest))) return std::nullopt;
  return fmt::format(
      "'{:.60}' is not a network's name: use letters, digits, '_', '.' and '-', after docker:, "
      "podman: or interface: if need be",
      name);
}

void NetworkSubnets::set(const std::string& network, const std::vector<IpRange>& subnets) {
  const std::lock_guard lock(mutex_);
  for (auto& [name, others] : subnets_) {
    for (const IpRange& subnet : subnets)
      std::erase_if(others, [&](const IpRange& other) { return other.overlaps(subnet); });
  }
  subnets_[network] = subnets;
}

std::vector<IpRange> NetworkSubnets::of(const std::string& network) const {
  const std::lock_guard lock(mutex_);
  const auto found = subnets_.find(network);
  return found == subnets_.end() ? std::vector<IpRange>() : found->second;
}

}  // namespace postern
