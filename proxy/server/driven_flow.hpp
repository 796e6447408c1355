// What a request and a tunnel share: a driver, and what its filters may ask of the server.
#pragma once

#include "filters/driver.hpp"
#include "proxy/server/audited_flow.hpp"
#include "proxy/server/recording_dispatcher.hpp"
#include "proxy/server/relay.hpp"

namespace postern {

class DrivenFlow : protected ExchangeControl, protected RevocationWatch, protected AuditedFlow {
 protected:
  explicit DrivenFlow(Client& client);
  ~DrivenFlow() = default;

  void start_driver(std::shared_ptr<const ConnectionAdmission> admission, Request& request,
                    BufferedBody& body, FlowKind kind);
  // Has the driver look again, if the snapshot or the workload's state has changed. `request` is
  // null for a tunnel.
  std::optional<Refusal> reauthorize(const Request* request);
  // Who it is, and what it was judged under.
  Record new_record(const StreamInfo& info) const;

  Deadline filter_deadline() const override { return driver_->deadline(); }
  Deadline now() const override { return Clock::now(); }
  void wake() override { woken.notify(); }
  std::function<void()> waker() override;
  std::unique_ptr<MemoryReservation> reserve_memory() override;
  Future<Done> compute(std::function<void()> work, std::size_t bytes) override;
  bool has_turn() override { return worker_.turns.has_turn(client_.source, place_, woken); }
  void spend_turn(std::size_t bytes) override { worker_.turns.spend(client_.source, bytes); }

  Worker& worker_;
  StreamInfo info_;
  Traffic traffic_;

 private:
  Services services_ = worker_.services;
  std::unique_ptr<RecordingDispatcher> recording_dispatcher_;
  std::shared_ptr<Signal*> woken_while_alive_;
  WorkerTurns::Place place_;

 protected:
  // It points into the derived object, whose destructor must therefore reset it.
  std::optional<Driver> driver_;
};

inline bool is_allowed(const Outcome& outcome) { return std::holds_alternative<Allowed>(outcome); }

}  // namespace postern
