// One team's refused file must not hold up a take-over, as it holds up no reload.
#pragma once

#include <memory>

#include "config/snapshot.hpp"

namespace postern::takeover {

// A workload whose files are refused gets the last good ones of the state folder's server. Null
// after any other error, and if such a workload would lose a policy that it has there.
std::shared_ptr<const Snapshot> load_with_stale_workloads(const Flags& flags);

}  // namespace postern::takeover
