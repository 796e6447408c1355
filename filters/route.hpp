// Where a call is sent.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "policy/address_rule.hpp"

namespace postern {

struct Destination {
  Authority authority;
  bool secure = true;
  std::optional<AddressRule> addresses;  // None where the operator chose the place.
  std::string workload;
  std::vector<AddressRule> further_rules;  // Each must pass too. No grant replaces them.

  auto operator<=>(const Destination&) const = default;
};

// By default a call goes to the host that was admitted, as the client wrote it.
struct UpstreamRoute {
  enum class Credentials : std::uint8_t {
    of_workload,  // Its placeholders are replaced where they are bound.
    of_route,     // The filter that chose the route adds them, and no placeholder may pass.
  };

  // To be tried in order. They belong to the admission, or to the filter that chose them.
  std::span<const Destination> destinations;
  // Its head is built anew, so neither the client's trailers nor its HTTP version go with it.
  bool rebuilds_head = false;
  Credentials credentials = Credentials::of_workload;
};

}  // namespace postern
