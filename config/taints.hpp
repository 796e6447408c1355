// The keys `taints` and `tolerates`.
#pragma once

#include "config/field.hpp"
#include "config/snapshot.hpp"

namespace postern {

// One name, or a list.
TaintSet read_taints(const Field& field);

// Its own, and then its ceilings.
std::vector<const Policy*> policies_of(const Workload& workload);

// Those that its policy and its ceilings say it has from its start.
TaintSet starting_taints(const Workload& workload);
// Those, and all that an entry can give it.
TaintSet possible_taints(const Workload& workload);
// Whether its policy or a ceiling has either key.
bool names_taints(const Workload& workload);

// Warns of each name under `tolerates` that nothing gives.
void check_tolerated_taints(const Snapshot& snapshot, Diagnostics& diagnostics);

}  // namespace postern
