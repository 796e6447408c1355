// Loads the files again, on a thread of its own: when asked, and when a watched one changes. A
// snapshot is put in force whole, or not at all.
#pragma once

#include <functional>

#include "config/snapshot.hpp"
#include "proxy/control/watcher.hpp"
#include "proxy/net/loop_thread.hpp"
#include "proxy/telemetry/audit_log.hpp"

namespace postern {

struct ReloadReport {
  bool is_applied = false;
  std::vector<std::string> lines;
};

class Reloader {
 public:
  // Returns once the snapshot is in force. It throws std::runtime_error if it has changed nothing.
  using Apply = std::function<void(const std::shared_ptr<const Snapshot>&)>;
  using Deliver = std::function<void(ReloadReport)>;

  Reloader(std::shared_ptr<const Snapshot> snapshot, Metrics& metrics, AuditLog& audit_log,
           Apply apply);

  // From any thread. `deliver` runs on the reloader's.
  void request(Deliver deliver);

 private:
  Task<> run();
  ReloadReport reload();
  void announce(const ReloadReport& report);

  std::shared_ptr<const Snapshot> snapshot_;
  AuditLog& audit_log_;
  Apply apply_;
  // What only a restart reads again, as it was at the start.
  std::map<std::filesystem::path, std::optional<std::size_t>> certificate_files_;
  Counter successes_;
  Counter failures_;
  Gauge is_current_;
  Watcher watcher_;
  std::vector<Deliver> waiting_;
  Signal requested_;
  LoopThread thread_;
};

}  // namespace postern
