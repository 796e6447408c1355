// How coroutines wait. Everything here belongs to one thread.
#pragma once

#include <array>
#include <chrono>
#include <coroutine>
#include <cstdint>
#include <span>

#include <boost/intrusive/list.hpp>

namespace postern {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
constexpr Deadline never = Deadline::max();
// The clock as it was a few resumptions ago, in this turn of the loop. It will do for timeouts.
Deadline recent_time();

// Ready coroutines run in the order in which they were woken, within their lane. Lanes take turns,
// so a source with thousands of busy connections delays another by one time slice.
inline thread_local std::uint8_t current_lane = 0;

// Coroutines that are started while this lives, and all that they start, run in the key's lane.
// As in stochastic fair queueing, a few keys share each.
class LaneScope {
 public:
  explicit LaneScope(std::span<const std::uint8_t> key);
  LaneScope(const LaneScope&) = delete;
  LaneScope& operator=(const LaneScope&) = delete;
  ~LaneScope() { current_lane = outer_; }

 private:
  std::uint8_t outer_ = current_lane;
};

// A suspended coroutine's place in one queue. It leaves the queue when it is destroyed, which is
// what makes destroying a coroutine a safe way to cancel it.
struct Waiter
    : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
  std::coroutine_handle<> coroutine;
  Deadline deadline = never;
  std::uint8_t lane = current_lane;
};
using Waiters = boost::intrusive::list<Waiter, boost::intrusive::constant_time_size<false>>;

// Queues a waiter to be resumed at its deadline, or up to one tick later.
void wake_at_deadline(Waiter& waiter);
constexpr std::chrono::milliseconds tick{50};

// For the event loop: readies the waiters whose deadline has passed, and resumes some ready ones.
void expire_deadlines(Deadline now);
// False only if no waiter has one.
bool has_deadlines();
// False only if none is ready.
bool has_ready();
// False if there are more to resume, but the sockets should have a turn first.
bool resume_ready();

// Says that something may have changed. It keeps no state, so a waiter checks its condition in a
// loop.
class Signal {
 public:
  // The waiters run after the current coroutine has suspended, never inside this call.
  void notify() {
    if (!waiters_.empty()) make_ready();
  }
  void add(Waiter& waiter) { waiters_.push_back(waiter); }

 private:
  void make_ready();

  Waiters waiters_;
};

// Always about to be notified: its waiters run after those that are ready now.
Signal& next_turn();

template <std::size_t Count>
class [[nodiscard]] Wake {
 public:
  Wake(Deadline deadline, std::array<Signal*, Count> signals) : signals_(signals) {
    timer_.deadline = deadline;
  }

  bool await_ready() const { return false; }
  void await_suspend(std::coroutine_handle<> coroutine) {
    for (std::size_t index = 0; index < Count; ++index) {
      waiters_[index].coroutine = coroutine;
      if (signals_[index] != nullptr) signals_[index]->add(waiters_[index]);
    }
    timer_.coroutine = coroutine;
    if (timer_.deadline != never) wake_at_deadline(timer_);
  }
  bool await_resume() {
    for (Waiter& waiter : waiters_) waiter.unlink();
    timer_.unlink();
    return timer_.deadline == never || recent_time() < timer_.deadline;
  }

 private:
  std::array<Signal*, Count> signals_;
  std::array<Waiter, Count> waiters_;
  Waiter timer_;
};

// Awaits any of the signals, of which some may be null. Yields false once the deadline has passed.
template <class... Signals>
Wake<sizeof...(Signals)> wait_until(Deadline deadline, Signals*... signals) {
  return {deadline, {signals...}};
}

inline Wake<1> operator co_await(Signal & signal) { return wait_until(never, &signal); }

}  // namespace postern
