// Loads the files again, on a thread of its own: when asked, and when a watched one changes. A
// snapshot is put in force whole, or not at all. In it, a workload whose files were refused is
// stale.
#pragma once

#include <functional>

#include "config/snapshot.hpp"
#include "proxy/control/watcher.hpp"
#include "proxy/net/loop_thread.hpp"
#include "proxy/telemetry/audit_log.hpp"

namespace postern {

class SecretStore;

struct ReloadReport {
  bool is_applied = false;
  std::vector<std::string> lines;
  std::vector<std::string> stale_workloads;

  bool is_whole() const { return is_applied && stale_workloads.empty(); }
  std::string conclusion() const;
};

class Reloader {
 public:
  // These run on the reloader's thread.
  struct Steps {
    // The last that can fail, with a std::runtime_error. It may add to the report's lines. What it
    // returns commits.
    std::function<std::function<void()>(const std::shared_ptr<const Snapshot>&,
                                        std::vector<std::string>& lines)>
        prepare;
    // Returns once the snapshot is in force.
    std::function<void(const std::shared_ptr<const Snapshot>&)> install;
    // Several times a second, while files are watched.
    std::function<void()> look;
  };
  using Deliver = std::function<void(ReloadReport)>;
  using MakeSnapshot = std::function<std::shared_ptr<const Snapshot>(const Snapshot& running)>;

  Reloader(std::shared_ptr<const Snapshot> snapshot, Metrics& metrics, AuditLog& audit_log,
           SecretStore& secrets, Steps steps);

  // All of these are for any thread. What they are given runs on the reloader's, between reloads.
  void request(Deliver deliver);
  void request_if_changed();
  void post(std::function<void()> action) { thread_.post(std::move(action)); }
  // From now on it reads no file, and snapshots come only from adopt().
  void stand_down();
  void adopt(MakeSnapshot make, std::function<void()> on_installed);

 private:
  Task<> run();
  ReloadReport reload();
  std::shared_ptr<const Snapshot> apply(std::shared_ptr<const Snapshot> next,
                                        std::vector<std::string>& lines);
  void announce(const ReloadReport& report);
  void show_stale_workloads(const Snapshot& before);

  std::shared_ptr<const Snapshot> snapshot_;
  Metrics& metrics_;
  AuditLog& audit_log_;
  SecretStore& secrets_;
  Steps steps_;
  // What only a restart reads again, as it was at the start.
  std::map<std::filesystem::path, std::optional<std::size_t>> root_files_;
  Counter successes_;
  Counter failures_;
  Gauge is_current_;
  Watcher watcher_;
  std::vector<Deliver> waiting_;
  bool has_stood_down_ = false;
  Signal requested_;
  LoopThread thread_;
};

}  // namespace postern
