// What tells two snapshots apart.
#pragma once

#include "config/snapshot.hpp"

namespace postern {

// A line for each, as in "added the entry github".
std::vector<std::string> describe_changes(const Snapshot& before, const Snapshot& after);

// A digest of what decides: the policies, workloads, credentials and routes, whatever their files'
// names, comments and layout.
std::string policy_version_of(const Snapshot& snapshot);

}  // namespace postern
