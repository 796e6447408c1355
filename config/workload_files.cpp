#include "config/workload_files.hpp"

#include <utility>

#include "config/load_policy.hpp"
#include "config/read_credentials.hpp"

namespace postern {

std::vector<WorkloadSettings> workloads_of(const Settings& settings) {
  if (!settings.workloads.empty()) return settings.workloads;
  return {{.name = settings.workload_name,
           .kind = Workload::Kind::only_one,
           .credentials = grant_all(settings),
           .learn = settings.learn}};
}

const PolicyPaths& policy_paths_of(const WorkloadSettings& workload, const Settings& settings) {
  return workload.policy_files ? *workload.policy_files : settings.policy;
}

PolicyPaths paths_among(PolicyPaths paths, const FileTexts& texts) {
  std::erase_if(paths, [&](const auto& path) { return !texts.has(path); });
  return paths;
}

LoadedPolicy load_with_texts(const PolicyPaths& paths, Diagnostics& diagnostics) {
  auto policy = load_policy(paths, diagnostics);
  return {std::move(policy), std::exchange(diagnostics.texts(), {})};
}

LoadedPolicy load_from_texts(const PolicyPaths& paths, FileTexts texts) {
  Diagnostics unheard;
  unheard.stand_ins() = std::move(texts);
  return load_with_texts(paths, unheard);
}

}  // namespace postern
