#include "proxy/takeover/stale_workloads.hpp"

#include <algorithm>
#include <string>

#include <fmt/core.h>

#include "base/log.hpp"
#include "config/last_good.hpp"
#include "config/workload_files.hpp"
#include "proxy/control/socket.hpp"
#include "proxy/takeover/rules_message.hpp"

namespace postern::takeover {
namespace {

// Whether neither its policy nor its own ceiling has been replaced by one that denies everything.
bool has_its_files(const Snapshot& snapshot, const std::string& name) {
  const auto workload = std::ranges::find(snapshot.workloads, name, &Workload::name);
  if (workload == snapshot.workloads.end()) return false;
  const auto is_loaded = [&](const PolicyPaths& paths) {
    return paths.empty() || !paths_among(paths, workload->texts).empty();
  };
  return is_loaded(policy_paths_of(*workload, snapshot.settings)) &&
         is_loaded(workload->ceiling_files);
}

}  // namespace

std::shared_ptr<const Snapshot> load_with_stale_workloads(const Flags& flags) {
  Diagnostics reported_already;
  const Settings settings = load_settings(flags, reported_already);
  if (reported_already.errors() > 0 || settings.workloads.empty() ||
      !is_listening(settings.state_dir))
    return nullptr;
  std::string message;
  if (!ask_server(settings.state_dir, "rules", [&](std::string_view line) { message = line; }))
    return nullptr;
  const auto predecessor = load_files_in_force(message);
  if (!predecessor) return nullptr;
  Diagnostics again;
  auto snapshot = load_successor(flags, again, *predecessor);
  if (!snapshot) return nullptr;
  for (const std::string& name : snapshot->stale_workloads) {
    if (has_its_files(*snapshot, name) || !has_its_files(*predecessor, name)) continue;
    log_error(fmt::format(
        "cannot take over: the workload {} would be denied everything, since this server cannot "
        "use its last good files either",
        name));
    return nullptr;
  }
  for (const std::string& name : snapshot->stale_workloads)
    log_warning(fmt::format("the workload {} keeps its last good files", name));
  return snapshot;
}

}  // namespace postern::takeover
