#include "config/ceiling.hpp"

#include <map>

#include <fmt/core.h>

#include "config/load_policy.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;
using CeilingFiles = std::vector<fs::path>;

// No flag or variable moves it, since it is to hold whatever a project says.
CeilingFiles system_ceiling(Diagnostics& diagnostics) {
  CeilingFiles found;
  for (const char* name : {"ceiling.yaml", "ceiling.yml", "ceiling.d"}) {
    const fs::path path = fs::path("/etc/postern") / name;
    std::error_code error;
    const auto type = fs::symlink_status(path, error).type();
    if (type == fs::file_type::not_found) {
      diagnostics.note_input(path);
    } else if (error) {
      diagnostics.error(source_named(path.parent_path()),
                        "cannot tell whether this folder holds a ceiling: " + error.message());
      break;
    } else {
      found.push_back(path);
    }
  }
  return found;
}

void warn_of_audit_mode(const Policy& ceiling, Diagnostics& diagnostics) {
  for (const Entry& entry : ceiling.entries()) {
    for (const Endpoint& endpoint : entry.endpoints) {
      if (endpoint.enforcement != Enforcement::audit) continue;
      diagnostics.warn(endpoint.source,
                       fmt::format("network_policies.{}: a ceiling is always enforced, so "
                                   "'enforcement: audit' has no effect here",
                                   entry.key));
    }
  }
}

}  // namespace

void load_ceilings(const Settings& settings, std::vector<Workload>& workloads,
                   Diagnostics& diagnostics) {
  const CeilingFiles of_system =
      settings.project.empty() ? CeilingFiles() : system_ceiling(diagnostics);
  std::map<CeilingFiles, std::shared_ptr<const Policy>> loaded;
  for (Workload& workload : workloads) {
    for (const CeilingFiles& paths : {of_system, settings.ceiling, workload.ceiling_files}) {
      if (paths.empty()) continue;
      const auto [place, is_new] = loaded.try_emplace(paths);
      if (is_new) place->second = load_policy(paths, diagnostics);
      if (!place->second) continue;
      if (is_new) warn_of_audit_mode(*place->second, diagnostics);
      workload.ceilings.push_back(place->second);
    }
  }
}

}  // namespace postern
