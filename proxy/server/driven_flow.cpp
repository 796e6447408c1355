#include "proxy/server/driven_flow.hpp"

#include "filters/http/memory_reservation.hpp"

namespace postern {
namespace {

class BufferReservation final : public MemoryReservation {
 public:
  BufferReservation(ResourceLimit& limit, const IpAddress& source) : held_(limit, source) {}

  bool resize(std::size_t bytes) override {
    if (bytes > held_.amount()) return held_.grow(bytes - held_.amount());
    held_.shrink(held_.amount() - bytes);
    return true;
  }

 private:
  ResourceLimit::Hold held_;
};

}  // namespace

DrivenFlow::DrivenFlow(Client& client)
    : RevocationWatch(client.worker.rules_changed), AuditedFlow(client), worker_(client.worker) {}

void DrivenFlow::start_driver(std::shared_ptr<const ConnectionAdmission> admission,
                              Request& request, BufferedBody& body, FlowKind kind) {
  if (must_record_first()) {
    recording_dispatcher_ = std::make_unique<RecordingDispatcher>(
        *services_.dispatcher, [this](auto on_written) { write_first(std::move(on_written)); });
    services_.dispatcher = recording_dispatcher_.get();
  }
  driver_.emplace(std::move(admission),
                  CallParts{request, body, info_, services_, *this, id_, kind, true});
}

std::optional<Refusal> DrivenFlow::reauthorize(const Request* request) {
  if (driver_->latest_admission().is_current(worker_.snapshot)) return std::nullopt;
  return reauthorize_anyway(request);
}

std::optional<Refusal> DrivenFlow::reauthorize_anyway(const Request* request) {
  const ConnectionAdmission& latest = driver_->latest_admission();
  woken.notify();
  return driver_->reauthorize(
      client_.admission_for(latest.destination.authority, latest.destination.secure, request));
}

Record DrivenFlow::new_record(const StreamInfo& info) const {
  Record record = client_.new_record(info, driver_ ? &driver_->admission() : nullptr);
  if (driver_) record.policy_version = driver_->latest_admission().snapshot->policy_version;
  return record;
}

std::function<void()> DrivenFlow::waker() {
  if (!woken_while_alive_) woken_while_alive_ = std::make_shared<Signal*>(&woken);
  return [&loop = Loop::current(), weak = std::weak_ptr(woken_while_alive_)] {
    loop.post([weak] {
      if (const auto signal = weak.lock()) (*signal)->notify();
    });
  };
}

std::unique_ptr<MemoryReservation> DrivenFlow::reserve_memory() {
  return std::make_unique<BufferReservation>(worker_.server.buffered_bytes, client_.source);
}

}  // namespace postern
