// The policy and configuration of an instance, loaded from its files as the offline commands do.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include "config/snapshot.hpp"
#include "console/sources/inventory.hpp"

namespace postern::console {

// Any thread may use it.
class Snapshots {
 public:
  // It loads again only when a file has changed. Throws std::runtime_error, with the first error.
  std::shared_ptr<const Snapshot> of(const Instance& instance);

 private:
  std::mutex mutex_;
  std::map<Flags, std::shared_ptr<const Snapshot>> loaded_;
};

// Without the flags in which runs with the same rules differ.
Flags rule_flags_of(const Instance& instance);

// Throws std::runtime_error.
const Workload& workload_named(const Snapshot& snapshot, std::string_view name);

}  // namespace postern::console
