// Everything that was loaded, as one validated value that never changes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/load_settings.hpp"
#include "policy/policy.hpp"

namespace postern {

class NetworkSubnets;

struct Workload : WorkloadSettings {
  std::shared_ptr<const Policy> policy;
  std::vector<std::shared_ptr<const Policy>> ceilings;  // Each must allow a request too.
  TaintSet assumed_taints;  // For an offline decision, which has no state to read them from.
};

struct Snapshot {
  // What it was loaded from.
  Flags flags;
  std::vector<Input> inputs;

  Settings settings;
  std::vector<Workload> workloads;  // Never empty.
  Workload strangers{{.name = "unknown", .kind = Workload::Kind::strangers},
                     std::make_shared<const Policy>()};
  std::shared_ptr<NetworkSubnets> networks;  // The same in every snapshot of one server.

  // Those whose files this reload refused, and which keep their last good ones.
  std::vector<std::string> stale_workloads;

  std::string policy_version;  // Equal wherever, and whenever, the same rules are in force.

  // The one with the narrowest range that fits, or else `strangers`.
  const Workload& workload_of(const IpAddress& source) const;
};

// Null after an error. `running` is the one that a reload would replace.
std::shared_ptr<const Snapshot> load_snapshot(const Flags& flags, Diagnostics& diagnostics,
                                              const Snapshot* running = nullptr);

}  // namespace postern
