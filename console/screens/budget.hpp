#pragma once

#include "base/json/write.hpp"
#include "config/snapshot.hpp"

namespace postern::console {

// A project's budget, and what its present period has spent. Null if it has none. Throws
// std::runtime_error.
boost::json::value json_budget(const Snapshot& snapshot, const std::filesystem::path& state_dir);

}  // namespace postern::console
