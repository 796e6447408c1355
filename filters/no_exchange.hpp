// For a decision that is made at once, with no client: it has no clock, no log and no limit on
// memory.
#pragma once

#include "filters/call.hpp"

namespace postern {

class NoExchange : public ExchangeControl {
 public:
  virtual ~NoExchange() = default;

  std::chrono::steady_clock::time_point now() const override { return {}; }
  void wake() override {}
  std::function<void()> waker() override {
    return [] {};
  }
  void report(const StreamInfo& /*info*/) override {}
  std::unique_ptr<MemoryReservation> reserve_memory() override;
  Future<Done> compute(std::function<void()> work, std::size_t /*bytes*/) override {
    return Dispatcher::without_waiting().offload(std::move(work));
  }
  bool has_turn() override { return true; }
  void spend_turn(std::size_t /*bytes*/) override {}
};

// What becomes of a call that would have to wait.
Refusal undecided();

}  // namespace postern
