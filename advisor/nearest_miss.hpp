// For a request that nothing allowed: the part of the policy that came closest, and what differs.
#pragma once

#include "advisor/offline.hpp"

namespace postern {

std::optional<std::string> nearest_miss(const Policy& policy, const Probe& probe,
                                        const Explanation& outcome);

}  // namespace postern
