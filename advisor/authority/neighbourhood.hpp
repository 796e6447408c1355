// Finds the endpoints of a policy that have a say on some paths of a host. Where a host has many,
// that keeps the work for each of them small.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "advisor/authority/channel.hpp"
#include "policy/affix_index.hpp"

namespace postern::authority {

// The text with which each spelling of each of their paths starts, in lower case and with a final
// slash added.
std::string stem_of(const Permit& permit);
std::string stem_of(const Channel& channel);

// What it gives decides each request to that port and stem as the whole policy does. It may have
// more endpoints than that takes.
class Neighbourhood {
 public:
  explicit Neighbourhood(std::shared_ptr<const Policy> policy) : policy_(std::move(policy)) {}

  const Policy& policy() const { return *policy_; }
  Endpoints around(const Authority& authority, const std::string& stem);
  // For each host that the endpoint fits.
  Endpoints around(const Endpoint& endpoint, std::uint16_t port, const std::string& stem);
  std::shared_ptr<const Policy> policy_for(std::string_view url);

 private:
  // The endpoints of one port of a host that has many.
  struct Crowd {
    Endpoints for_connections;  // They settle how a connection is read, whatever the path.
    AffixIndex<const Endpoint*> by_stem;
  };
  using Crowds = std::map<std::uint16_t, Crowd>;

  static Crowds index_of(Endpoints endpoints);
  template <class FindAll>
  Endpoints find(const Authority& place, const std::string& stem, const FindAll& find_all);

  std::shared_ptr<const Policy> policy_;
  std::map<std::string, Crowds> crowded_;  // By host, or pattern of hosts.
};

}  // namespace postern::authority
