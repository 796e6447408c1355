// What one call costs: set aside when it starts, and charged once, however it ends.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>

#include "filters/filter.hpp"
#include "filters/inference/meter.hpp"
#include "filters/inference/prompt.hpp"
#include "filters/inference/state.hpp"

namespace postern::inference {

struct Tokens {
  std::uint64_t input = 0;
  std::uint64_t output = 0;
  bool is_estimate = false;
  std::uint64_t cached = 0;  // Among the input's.
};

class TokenReservation {
 public:
  using OnResponseId = std::function<void(std::string_view id)>;

  TokenReservation(const Call& call, const Prompt& prompt, bool generates);
  TokenReservation(const TokenReservation&) = delete;
  TokenReservation& operator=(const TokenReservation&) = delete;
  ~TokenReservation() { settle(false); }

  // After the wait, `shortage` says whether the call may go on.
  Wait reserve(const Budget& budget);
  std::optional<Budgets::Shortage> shortage() const;

  // Once this attempt's body is on its way, a backend may be working, whoever waits for it.
  void watch(BodyPipe& request_body);
  // The backend has refused, and so has done nothing.
  void waive() { started_.reset(); }
  // The attempt ended without a reply. If it was sent, it is charged an estimate.
  void abandon() { add_attempt(false); }
  // Counts the reply on its way, and cuts one that stops short of its own end. `on_id`, if there is
  // one, is told the response's id before the client is.
  void meter(const Response& response, BodyPipe& body, OnResponseId on_id);

 private:
  class StartClock;
  class Metered;

  void add_attempt(bool is_complete);
  void settle(bool is_complete);
  Tokens count(bool is_complete, std::chrono::steady_clock::duration elapsed) const;

  const Call& call_;
  std::uint64_t estimated_input_;
  std::optional<std::uint64_t> max_output_;
  Budgets* budgets_ = nullptr;
  std::shared_ptr<Budgets::Reservation> reservation_;
  std::optional<std::chrono::steady_clock::time_point> started_;
  std::optional<Meter> meter_;
  Tokens spent_;  // By all attempts.
};

}  // namespace postern::inference
