// The user's sandboxes and servers: those that run, and those of which something is left.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "config/load_settings.hpp"

namespace postern::console {

// One run, one server, or a project's files.
struct Instance {
  std::string id;
  std::string group;  // The same for all runs of one project.
  std::filesystem::path state_dir;
  std::string project;  // Empty for a server.
  Flags flags;          // Those that load its files. Empty if they are not known.
  std::filesystem::path audit_log;
  bool is_server = false;
  bool is_running = false;

  // The project's folder, or the server's state folder.
  std::string place() const { return project.empty() ? state_dir.string() : project; }
};

// Short, and good in a URL. It is the same whenever the console is started.
std::string id_for(std::string_view name);

// Any thread may use it.
class Inventory {
 public:
  struct Options {
    std::filesystem::path state_dir;
    bool finds_others = true;  // The state folders that running processes announce.
    Flags server_flags;        // For a server of `state_dir` that is not running.
  };

  explicit Inventory(Options options);

  void refresh();

  // The console's own comes first.
  std::vector<std::filesystem::path> state_dirs() const;
  // Of one project, the oldest first.
  std::vector<Instance> instances() const;
  // Throws HttpError.
  Instance find(const std::string& id) const;

 private:
  void add_server(const std::filesystem::path& state_dir, std::vector<Instance>& found);
  void add_runs(const std::filesystem::path& state_dir, std::vector<Instance>& found);
  void add_idle_projects(std::vector<Instance>& found) const;

  Options options_;
  std::mutex refreshing_;  // Guards the next two.
  std::set<std::string> heard_beacons_;
  std::map<std::filesystem::path, Instance> known_;  // By state folder, or by a run's folder.

  mutable std::mutex mutex_;
  std::vector<std::filesystem::path> state_dirs_;
  std::vector<Instance> instances_;
};

}  // namespace postern::console
