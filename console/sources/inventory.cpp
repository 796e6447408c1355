#include "console/sources/inventory.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "console/http/message.hpp"
#include "filters/credentials/sigv4.hpp"
#include "proxy/control/beacon.hpp"
#include "proxy/control/description.hpp"
#include "sandbox/project/all_projects.hpp"
#include "sandbox/project/run_index.hpp"

namespace postern::console {
namespace {

namespace fs = std::filesystem;

fs::path real_path(const fs::path& path) {
  std::error_code unreadable;
  const fs::path found = fs::weakly_canonical(fs::absolute(path), unreadable);
  return unreadable ? fs::absolute(path) : found;
}

Instance instance_of(const fs::path& state_dir, const fs::path& name, Description description) {
  const auto project = description.flags.find("--project");
  Instance made{.id = id_for(name.native()), .state_dir = state_dir};
  if (project != description.flags.end() && !project->second.empty())
    made.project = project->second.back();
  made.group = id_for(fmt::format("{}\n{}", state_dir.native(), made.project));
  made.flags = std::move(description.flags);
  made.audit_log = std::move(description.audit_log);
  return made;
}

}  // namespace

std::string id_for(std::string_view name) { return sigv4::sha256_hex(name).substr(0, 12); }

Inventory::Inventory(Options options) : options_(std::move(options)) {
  options_.state_dir = real_path(options_.state_dir);
  state_dirs_ = {options_.state_dir};
  if (!options_.server_flags.empty()) {
    Diagnostics told_later;
    const std::string log = load_settings(options_.server_flags, told_later).audit_log;
    known_[options_.state_dir] = instance_of(options_.state_dir, options_.state_dir,
                                             {options_.server_flags, log == "-" ? "" : log});
  }
  refresh();
}

void Inventory::refresh() {
  const std::lock_guard one_at_a_time(refreshing_);
  auto folders = state_dirs();
  if (options_.finds_others) {
    for (const fs::path& announced : newly_announced_state_dirs(heard_beacons_)) {
      if (fs::path folder = real_path(announced); std::ranges::count(folders, folder) == 0)
        folders.push_back(std::move(folder));
    }
  }
  std::vector<Instance> found;
  for (const fs::path& state_dir : folders) {
    add_server(state_dir, found);
    add_runs(state_dir, found);
  }
  if (options_.finds_others) add_idle_projects(found);
  const std::lock_guard lock(mutex_);
  state_dirs_ = std::move(folders);
  instances_ = std::move(found);
}

void Inventory::add_server(const fs::path& state_dir, std::vector<Instance>& found) {
  const auto description = ask_for_description(state_dir);
  if (description) known_[state_dir] = instance_of(state_dir, state_dir, *description);
  const auto known = known_.find(state_dir);
  if (known == known_.end()) return;
  found.push_back(known->second);
  found.back().is_server = true;
  found.back().is_running = description.has_value();
}

void Inventory::add_runs(const fs::path& state_dir, std::vector<Instance>& found) {
  for (const IndexedRun& run : all_indexed_runs(state_dir)) {
    auto known = known_.find(run.folder);
    if (known == known_.end()) {
      const bool is_running = run.is_running();
      auto description = read_description(run.folder);
      if (!description && is_running) continue;  // It is starting.
      Instance made = instance_of(state_dir, run.folder, description.value_or(Description{}));
      made.audit_log = run.audit_log();
      made.is_running = is_running;
      known = known_.emplace(run.folder, std::move(made)).first;
    } else if (known->second.is_running) {
      known->second.is_running = run.is_running();
    }
    found.push_back(known->second);
  }
}

void Inventory::add_idle_projects(std::vector<Instance>& found) const {
  for (const Project& project : set_up_projects()) {
    if (std::ranges::count(found, project.folder.native(), &Instance::project) > 0) continue;
    const Flags flags{
        {"--config", {project.config_file()}}, {"--project", {project.folder}}, {"command", {}}};
    found.push_back(instance_of(options_.state_dir, project.config_file(), {flags}));
  }
}

std::vector<fs::path> Inventory::state_dirs() const {
  const std::lock_guard lock(mutex_);
  return state_dirs_;
}

std::vector<Instance> Inventory::instances() const {
  const std::lock_guard lock(mutex_);
  return instances_;
}

Instance Inventory::find(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(instances_, id, &Instance::id);
  if (found == instances_.end()) throw HttpError(404, "that run or server is no longer known");
  return *found;
}

}  // namespace postern::console
