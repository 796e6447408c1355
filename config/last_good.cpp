#include "config/last_good.hpp"

#include <algorithm>
#include <utility>

#include "config/changes.hpp"
#include "config/inference.hpp"
#include "config/workload_files.hpp"

namespace postern {
namespace {

// A policy with a file left out may lack its deny rules, so then it allows nothing. The exception
// is a refused file that was only just `added`.
LoadedPolicy last_good(const PolicyPaths& paths, const FileTexts& shared, const FileTexts& before,
                       bool were_only_added) {
  FileTexts texts = shared;
  texts.add(before);
  LoadedPolicy loaded = load_from_texts(paths, texts);
  const PolicyPaths known = paths_among(paths, before);
  if (!loaded.policy && (were_only_added || known == paths)) {
    loaded = load_from_texts(known, texts);
    // A shared file may no longer agree with its own.
    if (!loaded.policy) loaded = load_from_texts(known, before);
  }
  return loaded.policy ? loaded : LoadedPolicy{std::make_shared<const Policy>()};
}

void restore_last_good(Workload& workload, const Settings& settings, const FileTexts& shared,
                       const Snapshot& running) {
  const auto found = std::ranges::find(running.workloads, workload.name, &Workload::name);
  const Workload& before = found == running.workloads.end() ? running.strangers : *found;
  const PolicyPaths& paths = policy_paths_of(workload, settings);
  const bool were_only_added =
      std::ranges::all_of(paths_among(policy_paths_of(before, running.settings), before.texts),
                          [&](const auto& path) { return std::ranges::count(paths, path) > 0; });
  LoadedPolicy own = last_good(paths, shared, before.texts, were_only_added);
  workload.policy = std::move(own.policy);
  const FileTexts latest = std::exchange(workload.texts, std::move(own.texts));
  if (workload.ceiling_files.empty()) return;
  // A mistake in the policy must not keep an older ceiling over it.
  const bool is_ceiling_good =
      paths_among(workload.ceiling_files, latest) == workload.ceiling_files;
  const LoadedPolicy ceiling =
      last_good(workload.ceiling_files, shared, is_ceiling_good ? latest : before.texts, false);
  workload.ceilings.back() = ceiling.policy;
  workload.texts.add(ceiling.texts);
}

}  // namespace

void keep_last_good(Snapshot& next, const Snapshot& running,
                    const std::vector<std::string>& names) {
  if (names.empty()) return;
  const auto is_stale = [&](const Workload& workload) {
    return std::ranges::count(names, workload.name) > 0 ||
           std::ranges::count(next.stale_workloads, workload.name) > 0;
  };
  FileTexts shared = next.texts;
  for (const Workload& workload : next.workloads) {
    if (!is_stale(workload)) shared.add(workload.texts);
  }
  std::vector<std::string> stale;
  for (Workload& workload : next.workloads) {
    if (!is_stale(workload)) continue;
    restore_last_good(workload, next.settings, shared, running);
    stale.push_back(workload.name);
  }
  next.stale_workloads = std::move(stale);
  next.policy_version = policy_version_of(next);
}

std::vector<std::string> holders_of(const Credential& credential, const Snapshot& snapshot) {
  const auto& inference = snapshot.settings.inference;
  std::vector<std::string> names;
  for (const WorkloadSettings& workload : snapshot.settings.workloads) {
    const auto is_grant = [&](const auto& grant) { return grant.second.get() == &credential; };
    const auto is_key = [&](const Route& route) {
      return route.key.get() == &credential && workload.routes.contains(route.name);
    };
    if (std::ranges::any_of(workload.credentials, is_grant) ||
        (inference && std::ranges::any_of(inference->routes, is_key)))
      names.push_back(workload.name);
  }
  return names;
}

}  // namespace postern
