#include "config/snapshot.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "config/capsule.hpp"
#include "config/ceiling.hpp"
#include "config/changes.hpp"
#include "config/last_good.hpp"
#include "config/networks.hpp"
#include "config/read_credentials.hpp"
#include "config/sandbox.hpp"
#include "config/taints.hpp"
#include "config/workload_files.hpp"

namespace postern {
namespace {

// Gives how many of the errors are in files that belong to workloads.
std::size_t load_workloads(Snapshot& snapshot, Diagnostics& diagnostics) {
  const Settings& settings = snapshot.settings;
  std::map<PolicyPaths, LoadedPolicy> loaded;
  const auto& capsule = sandbox_settings(settings).capsule;
  if (capsule) diagnostics.stand_ins().files[capsule->file] = {capsule, &capsule->policy_text};
  const auto with_capsule = [&](PolicyPaths paths) {
    if (capsule) paths.insert(paths.begin(), capsule->file);
    return paths;
  };
  const auto load = [&](const PolicyPaths& paths, FileTexts& texts) {
    const auto [place, is_new] = loaded.try_emplace(paths);
    if (is_new) place->second = load_with_texts(paths, diagnostics);
    if (place->second.policy) texts.add(place->second.texts);
    return place->second.policy;
  };
  std::vector<std::shared_ptr<const Policy>> common_ceilings;
  for (const PolicyPaths& paths : {system_ceiling(settings, diagnostics), settings.ceiling}) {
    if (!paths.empty()) common_ceilings.push_back(load(paths, snapshot.texts));
  }
  const std::size_t errors_before = diagnostics.errors();
  for (const WorkloadSettings& given : workloads_of(settings)) {
    Workload& workload = snapshot.workloads.emplace_back(Workload{given});
    workload.policy = load(with_capsule(policy_paths_of(given, settings)), workload.texts);
    workload.ceilings = common_ceilings;
    if (!given.ceiling_files.empty())
      workload.ceilings.push_back(load(given.ceiling_files, workload.texts));
  }
  const std::size_t errors = diagnostics.errors() - errors_before;

  const auto top_level = load(with_capsule(settings.policy), snapshot.texts);
  if (!settings.policy.empty() && top_level &&
      std::ranges::count(snapshot.workloads, top_level, &Workload::policy) == 0) {
    diagnostics.warn(source_named(settings.policy.front()),
                     "this policy has no effect, because every workload has its own");
  }
  return errors;
}

std::vector<std::string> refused_workloads(const Snapshot& snapshot) {
  std::vector<std::string> names;
  for (const Workload& workload : snapshot.workloads) {
    if (!workload.policy || (!workload.ceilings.empty() && !workload.ceilings.back()))
      names.push_back(workload.name);
  }
  return names;
}

std::shared_ptr<const Snapshot> load_beside(const Flags& flags, Diagnostics& diagnostics,
                                            const Snapshot* running, const Snapshot* last_good) {
  auto snapshot = std::make_shared<Snapshot>();
  snapshot->flags = flags;
  snapshot->settings =
      load_settings(flags, diagnostics, running == nullptr ? nullptr : &running->settings);
  snapshot->texts = std::exchange(diagnostics.texts(), {});
  const std::size_t errors_of_workloads = load_workloads(*snapshot, diagnostics);
  for (const Workload& workload : snapshot->workloads) check_bindings(workload, diagnostics);
  snapshot->networks = running == nullptr ? std::make_shared<NetworkSubnets>() : running->networks;
  for (const Workload& workload : snapshot->workloads) {
    if (!workload.learn) continue;
    diagnostics.warn({std::make_shared<std::string>("learn"), 0},
                     "THE POLICY IS NOT ENFORCED: the workload '" + workload.name +
                         "' is learning, and may reach any host");
  }
  // A server follows the operator's CA. A sandbox keeps the one that it started with.
  if (const auto& ca = snapshot->settings.ca; ca && snapshot->settings.project.empty()) {
    diagnostics.note_input(ca->cert);
    diagnostics.note_input(ca->key);
  }
  snapshot->inputs = diagnostics.inputs();
  const bool loads_apart = last_good != nullptr && !snapshot->settings.workloads.empty();
  if (diagnostics.errors() > (loads_apart ? errors_of_workloads : 0)) return nullptr;
  if (loads_apart) keep_last_good(*snapshot, *last_good, refused_workloads(*snapshot));
  check_tolerated_taints(*snapshot, diagnostics);
  warn_of_audited_ceilings(snapshot->workloads, diagnostics);
  snapshot->policy_version = policy_version_of(*snapshot);
  return snapshot;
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
  return load_beside(flags, diagnostics, running, running);
}

std::shared_ptr<const Snapshot> load_successor(const Flags& flags, Diagnostics& diagnostics,
                                               const Snapshot& predecessor) {
  return load_beside(flags, diagnostics, nullptr, &predecessor);
}

}  // namespace postern
