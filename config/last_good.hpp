// What a workload has after a reload has refused its files.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/snapshot.hpp"

namespace postern {

// Makes these workloads of `next` stale: their own files get the texts that they had in `running`.
// Which files they have, and all else that the configuration gives them, is as in `next`. So is a
// file that they share with a workload that is not stale.
void keep_last_good(Snapshot& next, const Snapshot& running, const std::vector<std::string>& names);

// As load_snapshot() in a reload, but the keys that need a restart are read anew too.
std::shared_ptr<const Snapshot> load_successor(const Flags& flags, Diagnostics& diagnostics,
                                               const Snapshot& predecessor);

// The `workloads` that have it, or a route whose key it is.
std::vector<std::string> holders_of(const Credential& credential, const Snapshot& snapshot);

}  // namespace postern
