// Whether a permit of a newer policy lets through anything that an older policy did not.
//
// Policies are not monotonic: removing an endpoint can lift a deny rule, end inspection, or hand a
// path to another protocol. So a permit is old only if an older one takes in all its requests, and
// whatever else limited those requests is still there.
#pragma once

#include <cstdint>

#include "advisor/authority/channel.hpp"

namespace postern::authority {

class Since {
 public:
  Since(const Policy& older, const Policy& newer, bool ignores_binaries, Globs& globs);

  // True if it cannot tell. With `redirects`, it is about following those of the permit's requests.
  bool is_new(const Permit& permit, std::uint16_t port, bool redirects) const;

 private:
  const Policy& older_;
  const Policy& newer_;
  bool ignores_binaries_;
  Globs& globs_;
  bool keeps_first_taints_;
  Endpoints changed_;  // Of the entries that only one policy has in that form.
};

}  // namespace postern::authority
