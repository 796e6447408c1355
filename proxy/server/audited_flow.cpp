#include "proxy/server/audited_flow.hpp"

namespace postern {
namespace {

// A pipe that nobody reads reports no error.
constexpr std::chrono::seconds write_timeout{5};

}  // namespace

AuditedFlow::AuditedFlow(Client& client) : client_(client) { client.worker.recorder.track(*this); }

Record AuditedFlow::record_now(bool is_open) const {
  Record record = describe();
  record.id = id_;
  record.is_open = is_open;
  record.duration = Clock::now() - began;
  return record;
}

void AuditedFlow::record_open() {
  has_open_record_ = true;
  client_.worker.recorder.write(record_now(true));
}

void AuditedFlow::write_first(AuditLog::OnWritten on_written) {
  unlink();
  has_open_record_ = true;
  client_.worker.recorder.write(record_now(true), std::move(on_written));
}

Task<std::optional<Refusal>> AuditedFlow::record_first() {
  auto writing = await_callback<bool>([&](auto deliver) { write_first(std::move(deliver)); });
  const auto is_written = co_await finish_by(Clock::now() + write_timeout, std::move(writing));
  co_return is_written.value_or(false) ? std::nullopt : std::optional(audit_unavailable());
}

Task<> AuditedFlow::pace_refusal() {
  const AuditLog& log = client_.worker.server.audit_log;
  if (log.pace_of(client_.source) == RefusalPace::free || !describe().is_refusal()) co_return;
  // An `open` record would only add to the flood.
  unlink();
  while (log.pace_of(client_.source) != RefusalPace::free && !client_.worker.drain.has_begun)
    co_await wait_until(Clock::now() + tick);
}

void AuditedFlow::record_end() {
  const Record record = record_now(false);
  client_.worker.recorder.count(record);
  // These would crowd out the records that are waiting, and nothing has got out with them.
  const auto& refusal = record.info.refusal();
  if (has_open_record_ || !refusal || refusal->reason != Reason::audit_unavailable)
    client_.worker.recorder.write(record);
}

}  // namespace postern
