// Whether a permit of a newer policy lets through anything that an older policy did not.
//
// Policies are not monotonic: removing an endpoint can lift a deny rule, end inspection, or hand a
// path to another protocol. So a permit is old only if an older one takes in all its requests, and
// whatever else limited those requests is still there.
#pragma once

#include <cstdint>
#include <set>

#include "advisor/authority/neighbourhood.hpp"

namespace postern::authority {

class Since {
 public:
  Since(Neighbourhood& older, Neighbourhood& newer, bool ignores_binaries, Globs& globs);

  // True if it cannot tell. With `redirects`, it is about following those of the permit's requests.
  bool is_new(const Permit& permit, std::uint16_t port, bool redirects) const;
  // Whether it reads requests to a place that the older policy had as a tunnel.
  bool replaces_a_tunnel(const Permit& permit, std::uint16_t port) const;
  // Whether a middleware that it may have had is gone.
  bool has_lost_a_stage(const Endpoint& endpoint) const;
  // Whether it names a host that only a wildcard had, which could lead to no private address.
  bool newly_names_its_host(const Endpoint& endpoint, std::uint16_t port) const;

 private:
  Neighbourhood& older_;
  Neighbourhood& newer_;
  bool ignores_binaries_;
  Globs& globs_;
  bool keeps_first_taints_;
  std::set<const Entry*> changed_;  // Those that only one policy has in that form.
  Endpoints changed_endpoints_;
};

}  // namespace postern::authority
