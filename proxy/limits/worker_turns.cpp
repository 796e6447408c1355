#include "proxy/limits/worker_turns.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "proxy/net/loop.hpp"

namespace postern {
namespace {

constexpr std::size_t turn_bytes = std::size_t{256} << 10;

}  // namespace

bool WorkerTurns::has_turn(const IpAddress& source, Place& place, Signal& woken) {
  const auto found = sources_.find(source);
  if (found == sources_.end() || found->second.spent < turn_bytes) return true;
  place.woken = &woken;
  if (!place.is_linked()) found->second.line.push_back(place);
  return false;
}

void WorkerTurns::spend(const IpAddress& source, std::size_t bytes) {
  sources_[source].spent += bytes;
  if (!std::exchange(is_passing_, true)) tasks_.spawn(pass_turns());
}

// A step that overdraws a turn is paid for with the next ones.
Task<> WorkerTurns::pass_turns() {
  while (!sources_.empty()) {
    // What is posted to the loop runs only when it polls the sockets.
    co_await await_callback<bool>([](const std::function<void(bool)>& deliver) { deliver(true); });
    for (auto next = sources_.begin(); next != sources_.end();) {
      auto& [spent, line] = next->second;
      spent -= std::min(spent, turn_bytes);
      if (spent < turn_bytes && !line.empty()) {
        line.front().woken->notify();
        line.pop_front();
      }
      next = spent == 0 && line.empty() ? sources_.erase(next) : std::next(next);
    }
  }
  is_passing_ = false;
}

}  // namespace postern
