// The earlier servers that still have connections, as the one that has taken over sees them.
#pragma once

#include <functional>
#include <list>
#include <memory>

#include "config/snapshot.hpp"
#include "proxy/takeover/protocol.hpp"
#include "proxy/telemetry/audit_log.hpp"

namespace postern::takeover {

// It belongs to one thread.
class Predecessors {
 public:
  Predecessors(std::shared_ptr<const Snapshot> snapshot, AuditLog& audit_log, Metrics& metrics);

  // For one that has asked to follow, until it ends or is dismissed.
  Task<> lead(Stream& stream);
  std::size_t size() const { return links_.size(); }

  void publish(std::shared_ptr<const Snapshot> snapshot);
  // Waits until all of them have the latest snapshot in force, and `expected` have been seen.
  Task<> await_applied(std::size_t expected = 0);
  // They authorize their flows again.
  void narrow();
  void reopen_logs();
  // They look for the next server.
  void dismiss();

 private:
  // How often each has happened.
  struct Events {
    std::uint64_t snapshots = 0;
    std::uint64_t narrowings = 0;
    std::uint64_t reopenings = 0;
  };
  struct Link {
    Events sent;
    std::uint64_t applied = 0;
  };
  class Membership;

  void send_news(Link& link, Stream& stream);
  void read_replies(Link& link, LineReader& reader);

  std::shared_ptr<const Snapshot> snapshot_;
  AuditLog& audit_log_;
  Metrics& metrics_;
  Gauge count_;
  Events events_{.snapshots = 1};
  std::list<Link> links_;
  std::size_t seen_ = 0;
  bool is_dismissed_ = false;
  Signal has_news_;
  Signal has_progress_;
};

}  // namespace postern::takeover
