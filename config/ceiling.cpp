#include "config/ceiling.hpp"

#include <set>

#include <fmt/core.h>

namespace postern {
namespace {

namespace fs = std::filesystem;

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

std::vector<fs::path> system_ceiling(const Settings& settings, Diagnostics& diagnostics) {
  std::vector<fs::path> found;
  if (settings.project.empty()) return found;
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

void check_ceiling_is_named(const Field& field) {
  if (!field.key().empty() && !field && !field.is_list())
    field.error("expected a file or a folder; for no ceiling, leave the key out");
}

void warn_of_audited_ceilings(const std::vector<Workload>& workloads, Diagnostics& diagnostics) {
  std::set<const Policy*> seen;
  for (const Workload& workload : workloads) {
    for (const auto& ceiling : workload.ceilings) {
      if (seen.insert(ceiling.get()).second) warn_of_audit_mode(*ceiling, diagnostics);
    }
  }
}

}  // namespace postern
