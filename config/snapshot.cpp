#include "config/snapshot.hpp"

#include <algorithm>
#include <map>

#include "config/ceiling.hpp"
#include "config/changes.hpp"
#include "config/load_policy.hpp"
#include "config/networks.hpp"
#include "config/read_credentials.hpp"
#include "config/taints.hpp"

namespace postern {
namespace {

std::vector<Workload> load_workloads(const Settings& settings, Diagnostics& diagnostics) {
  const auto top_level = load_policy(settings.policy, diagnostics);
  if (settings.workloads.empty())
    return {{{.name = settings.workload_name,
              .kind = Workload::Kind::only_one,
              .credentials = grant_all(settings),
              .learn = settings.learn},
             top_level}};

  std::map<std::vector<std::filesystem::path>, std::shared_ptr<const Policy>> loaded{
      {settings.policy, top_level}};
  std::vector<Workload> workloads;
  for (const WorkloadSettings& workload : settings.workloads) {
    const auto [place, is_new] =
        loaded.try_emplace(workload.policy_files.value_or(settings.policy));
    if (is_new) place->second = load_policy(place->first, diagnostics);
    workloads.push_back({workload, place->second});
  }
  if (!settings.policy.empty() && top_level &&
      std::ranges::count(workloads, top_level, &Workload::policy) == 0) {
    diagnostics.warn(source_named(settings.policy.front()),
                     "this policy has no effect, because every workload has its own");
  }
  return workloads;
}

}  // namespace

const Workload& Snapshot::workload_of(const IpAddress& source) const {
  if (workloads.front().kind == Workload::Kind::only_one) return workloads.front();
  const Workload* best = &strangers;
  unsigned longest = 0;
  for (const Workload& workload : workloads) {
    auto ranges =
        workload.network.empty() ? std::vector<IpRange>() : networks->of(workload.network);
    ranges.insert(ranges.end(), workload.sources.begin(), workload.sources.end());
    for (const IpRange& range : ranges) {
      // ::/0 spans the form in which IPv4 is held, and does not mean it.
      if (range.prefix < longest || range.first.is_v4() != source.is_v4() ||
          !range.contains(source))
        continue;
      best = &workload;
      longest = range.prefix;
    }
  }
  return *best;
}

std::shared_ptr<const Snapshot> load_snapshot(const Flags& flags, Diagnostics& diagnostics,
                                              const Snapshot* running) {
  auto snapshot = std::make_shared<Snapshot>();
  snapshot->flags = flags;
  snapshot->settings =
      load_settings(flags, diagnostics, running == nullptr ? nullptr : &running->settings);
  snapshot->workloads = load_workloads(snapshot->settings, diagnostics);
  load_ceilings(snapshot->settings, snapshot->workloads, diagnostics);
  for (const Workload& workload : snapshot->workloads) check_bindings(workload, diagnostics);
  snapshot->networks = running == nullptr ? std::make_shared<NetworkSubnets>() : running->networks;
  for (const Workload& workload : snapshot->workloads) {
    if (!workload.learn) continue;
    diagnostics.warn({std::make_shared<std::string>("learn"), 0},
                     "THE POLICY IS NOT ENFORCED: the workload '" + workload.name +
                         "' is learning, and may reach any host");
  }
  snapshot->inputs = diagnostics.inputs();
  if (diagnostics.errors() > 0) return nullptr;
  check_tolerated_taints(*snapshot, diagnostics);
  snapshot->policy_version = policy_version_of(*snapshot);
  return snapshot;
}

}  // namespace postern
