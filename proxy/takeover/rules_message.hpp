// A snapshot as one line of JSON, by which a server tells those before it what is in force. It
// holds the texts that were loaded, since the files may have changed or be out of their reach.
#pragma once

#include <memory>
#include <string>

#include "config/snapshot.hpp"

namespace postern::takeover {

std::string describe_rules(const Snapshot& snapshot);
// Never null. What this release cannot read allows nothing.
std::shared_ptr<const Snapshot> load_rules(std::string_view message, const Snapshot& running);

// Only the settings, and the texts of each of the `workloads`. Null if it cannot be read.
std::shared_ptr<const Snapshot> load_files_in_force(std::string_view message);

}  // namespace postern::takeover
