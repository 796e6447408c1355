#include "proxy/limits/worker_turns.hpp"

#include <algorithm>
#include <ctime>
#include <iterator>
#include <utility>

#include "proxy/net/loop.hpp"

namespace postern {
namespace {

constexpr std::size_t turn_bytes = std::size_t{256} << 10;
// Brotli cannot be stopped while it fills its window. After a step so long, its source pauses for
// as long again, so that a neighbour's request meets no more than one.
constexpr std::chrono::milliseconds long_step{5};

std::chrono::nanoseconds cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

bool WorkerTurns::has_turn(const IpAddress& source, Place& place, Signal& woken) {
  const auto found = sources_.find(source);
  if (found == sources_.end() ||
      (found->second.spent < turn_bytes && !found->second.paused_until)) {
    step_began_ = cpu_time();
    return true;
  }
  place.woken = &woken;
  if (!place.is_linked()) found->second.line.push_back(place);
  return false;
}

void WorkerTurns::spend(const IpAddress& source, std::size_t bytes) {
  Source& own = sources_[source];
  own.spent += bytes;
  if (const auto step = cpu_time() - step_began_; step > long_step)
    own.paused_until = Clock::now() + step;
  spent_.notify();
  if (!std::exchange(is_passing_, true)) tasks_.spawn(pass_turns());
}

// A step that overdraws a turn is paid for with the next ones.
Task<> WorkerTurns::pass_turns() {
  const auto is_paused = [](const auto& one) { return one.second.paused_until.has_value(); };
  while (!sources_.empty()) {
    if (std::ranges::all_of(sources_, is_paused)) co_await wait_until(Clock::now(), &spent_);
    // What is posted to the loop runs only when it polls the sockets.
    co_await await_callback<bool>([](const std::function<void(bool)>& deliver) { deliver(true); });
    for (auto next = sources_.begin(); next != sources_.end();) {
      auto& [spent, paused_until, line] = next->second;
      if (paused_until && *paused_until <= Clock::now()) paused_until.reset();
      spent -= std::min(spent, turn_bytes);
      if (spent < turn_bytes && !paused_until && !line.empty()) {
        line.front().woken->notify();
        line.pop_front();
      }
      const bool is_idle = spent == 0 && !paused_until && line.empty();
      next = is_idle ? sources_.erase(next) : std::next(next);
    }
  }
  is_passing_ = false;
}

}  // namespace postern
