#include "proxy/net/signal.hpp"

#include <algorithm>
#include <utility>

namespace postern {
namespace {

constexpr int resumptions_per_turn = 1024;

// Deadlines are set and dropped for every request and seldom reached, so they hang in a wheel of
// unsorted slots, where both cost a few pointer writes.
struct Schedule {
  Waiters ready;
  Signal next_turn;
  std::array<Waiters, 1024> wheel;
  bool may_hold_any = false;
  std::int64_t last_tick = Clock::now().time_since_epoch() / tick;

  Waiters& slot(std::int64_t number) {
    return wheel[static_cast<std::size_t>(number) % wheel.size()];
  }
};

thread_local Schedule schedule;

}  // namespace

void Signal::make_ready() { schedule.ready.splice(schedule.ready.end(), waiters_); }

Signal& next_turn() { return schedule.next_turn; }

bool has_deadlines() { return schedule.may_hold_any; }

void wake_at_deadline(Waiter& waiter) {
  // The wheel has stood still while it was empty.
  if (!std::exchange(schedule.may_hold_any, true))
    schedule.last_tick = Clock::now().time_since_epoch() / tick;
  schedule.slot(std::max(waiter.deadline.time_since_epoch() / tick, schedule.last_tick) + 1)
      .push_back(waiter);
}

void expire_deadlines(Deadline now) {
  while (schedule.last_tick < now.time_since_epoch() / tick) {
    Waiters& slot = schedule.slot(++schedule.last_tick);
    for (auto next = slot.begin(); next != slot.end();) {
      const auto waiter = next++;
      if (waiter->deadline <= now) schedule.ready.splice(schedule.ready.end(), slot, waiter);
    }
  }
  schedule.may_hold_any = !std::ranges::all_of(schedule.wheel, &Waiters::empty);
}

bool resume_ready() {
  Waiters& ready = schedule.ready;
  for (int count = 0; count < resumptions_per_turn; ++count) {
    schedule.next_turn.notify();
    if (ready.empty()) return true;
    const auto coroutine = ready.front().coroutine;
    ready.pop_front();
    coroutine.resume();
  }
  return false;
}

}  // namespace postern
