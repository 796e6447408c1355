// A request or a tunnel, as the audit log knows it: a record at its end, and before that an `open`
// one if it lasts, or if `audit_required` is set.
#pragma once

#include "proxy/server/client.hpp"

namespace postern {

class AuditedFlow : public RunningFlow {
 public:
  AuditedFlow(const AuditedFlow&) = delete;
  AuditedFlow& operator=(const AuditedFlow&) = delete;

 protected:
  explicit AuditedFlow(Client& client);
  ~AuditedFlow() = default;

  // All that is known so far, but for the id and the duration.
  virtual Record describe() const = 0;

  bool must_record_first() const { return client_.worker.server.settings.audit_required; }
  // Waits until the file has an `open` record. With a refusal, nothing may be dialled.
  Task<std::optional<Refusal>> record_first();
  // The same record, for a caller that does its own waiting.
  void write_first(AuditLog::OnWritten on_written);
  // Before a refusal is sent: slows a source whose refusals flood the log.
  Task<> pace_refusal();
  void record_end();

  Client& client_;
  const std::uint64_t id_ = client_.worker.recorder.new_id();

 private:
  void record_open() override;
  Record record_now(bool is_open) const;

  bool has_open_record_ = false;
};

}  // namespace postern
