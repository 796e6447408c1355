// Which policy files a workload has, and loading them so that their texts are kept.
#pragma once

#include <vector>

#include "config/snapshot.hpp"

namespace postern {

using PolicyPaths = std::vector<std::filesystem::path>;

// Those under `workloads`, or else the only one.
std::vector<WorkloadSettings> workloads_of(const Settings& settings);
const PolicyPaths& policy_paths_of(const WorkloadSettings& workload, const Settings& settings);
PolicyPaths paths_among(PolicyPaths paths, const FileTexts& texts);

struct LoadedPolicy {
  std::shared_ptr<const Policy> policy;  // Null after an error.
  FileTexts texts;
};
LoadedPolicy load_with_texts(const PolicyPaths& paths, Diagnostics& diagnostics);
// Only a path that is not among the `texts` is read from the disk.
LoadedPolicy load_from_texts(const PolicyPaths& paths, FileTexts texts);

}  // namespace postern
