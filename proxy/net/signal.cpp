#include "proxy/net/signal.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace postern {
namespace {

constexpr int resumptions_per_turn = 1024;
constexpr int lane_count = 64;  // Lane 0 is for what belongs to no source.
constexpr std::chrono::milliseconds time_slice{1};
constexpr int resumptions_per_clock_reading = 4;

// Deadlines are set and dropped for every request and seldom reached, so they hang in a wheel of
// unsorted slots, where both cost a few pointer writes.
struct Schedule {
  std::array<Waiters, lane_count> ready;
  std::uint64_t busy_lanes = 0;  // A bit for each that may hold a waiter.
  int next_lane = 0;
  Deadline time = never;  // Until the clock is read in this turn.
  Signal next_turn;
  std::array<Waiters, 1024> wheel;
  bool may_hold_any = false;
  std::int64_t last_tick = Clock::now().time_since_epoch() / tick;

  Waiters& slot(std::int64_t number) {
    return wheel[static_cast<std::size_t>(number) % wheel.size()];
  }

  void make_ready(Waiter& waiter) {
    waiter.unlink();
    ready[waiter.lane].push_back(waiter);
    busy_lanes |= std::uint64_t{1} << waiter.lane;
  }

  // Round robin, while some lane is busy.
  int take_lane() {
    const int lane = (next_lane + std::countr_zero(std::rotr(busy_lanes, next_lane))) % lane_count;
    next_lane = (lane + 1) % lane_count;
    return lane;
  }
};

thread_local Schedule schedule;

}  // namespace

LaneScope::LaneScope(std::span<const std::uint8_t> key) {
  unsigned hash = 0;
  for (const std::uint8_t byte : key) hash = (hash * 31 + byte) % (lane_count - 1);
  current_lane = static_cast<std::uint8_t>(hash + 1);
}

void Signal::make_ready() {
  while (!waiters_.empty()) schedule.make_ready(waiters_.front());
}

Deadline recent_time() {
  if (schedule.time == never) schedule.time = Clock::now();
  return schedule.time;
}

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
      if (waiter->deadline <= now) schedule.make_ready(*waiter);
    }
  }
  schedule.may_hold_any = !std::ranges::all_of(schedule.wheel, &Waiters::empty);
}

bool has_ready() { return schedule.busy_lanes != 0; }

bool resume_ready() {
  schedule.time = never;
  Deadline slice_end = never;
  int count = 0;
  for (schedule.next_turn.notify(); schedule.busy_lanes != 0;) {
    const int lane = schedule.take_lane();
    for (Waiters& ready = schedule.ready[lane]; !ready.empty(); schedule.next_turn.notify()) {
      const auto coroutine = ready.front().coroutine;
      ready.pop_front();
      current_lane = static_cast<std::uint8_t>(lane);
      coroutine.resume();
      current_lane = 0;
      if (++count == resumptions_per_turn) return false;
      if (lane == 0 || count % resumptions_per_clock_reading != 0) continue;
      const Deadline now = schedule.time = Clock::now();
      if (now >= slice_end) return false;
      slice_end = std::min(slice_end, now + time_slice);
    }
    schedule.busy_lanes &= ~(std::uint64_t{1} << lane);
  }
  return true;
}

}  // namespace postern
