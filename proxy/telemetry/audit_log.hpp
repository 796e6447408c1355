// Writes audit lines on a thread of its own, so that a full disk or a blocked pipe never stalls a
// worker. What cannot be queued or written is counted. A source that floods it delays and loses
// only its own records.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "config/settings.hpp"
#include "policy/refusal.hpp"
#include "proxy/telemetry/metrics.hpp"
#include "proxy/telemetry/refusal_budget.hpp"

namespace postern {

inline Refusal audit_unavailable() {
  return {Reason::audit_unavailable, "the audit log cannot be written, and audit_required is set"};
}

// Any thread may use it.
class AuditLog {
 public:
  // Told, on any thread, whether the file has taken the lines. It must not block.
  using OnWritten = std::function<void(bool)>;

  // Throws std::runtime_error if the file cannot be opened.
  AuditLog(const Settings& settings, std::shared_ptr<Metrics> metrics);
  // Waits a little for the queue to be written.
  ~AuditLog();

  // Whole lines. They are gathered for a few milliseconds, unless somebody waits for them.
  void write(const IpAddress& source, std::string_view lines, OnWritten on_written = {});
  // For postern's own records.
  void write(std::string_view lines, OnWritten on_written = {}) {
    write(IpAddress(), lines, std::move(on_written));
  }
  // It counts against limits.refusal_log_bytes_per_source.
  void write_refusal(const IpAddress& source, std::string_view lines);
  RefusalPace pace_of(const IpAddress& source) const;
  // Later lines go to the file that then has the log's name.
  void reopen();
  // With `audit_required`: records are waiting for a file that does not take them.
  bool blocks_traffic() const;
  // The same, or too many of this source's own are waiting.
  bool blocks_traffic(const IpAddress& source) const;
  // The last few thousand lines, without those before `cursor`, which it moves past them.
  std::string recent(std::uint64_t& cursor) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace postern
