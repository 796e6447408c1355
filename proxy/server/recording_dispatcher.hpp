// Under `audit_required`: a call that a filter makes for a request, such as a login's, waits until
// the audit log has an `open` record of that request.
#pragma once

#include "filters/services.hpp"
#include "proxy/telemetry/audit_log.hpp"

namespace postern {

class RecordingDispatcher final : public Dispatcher {
 public:
  using WriteRecord = std::function<void(AuditLog::OnWritten)>;

  // `next` is the worker's, so a call may outlast this object.
  RecordingDispatcher(Dispatcher& next, WriteRecord write_record)
      : next_(next), write_record_(std::move(write_record)) {}

  Future<Result<Reply>> fetch(HttpCall call) override;
  Future<Done> offload(std::function<void()> work) override {
    return next_.offload(std::move(work));
  }

 private:
  Dispatcher& next_;
  WriteRecord write_record_;
};

}  // namespace postern
