#include "proxy/state/cooldown_table.hpp"

#include <algorithm>

namespace postern {

using std::chrono::steady_clock;

std::optional<Cooldowns::Cooldown> CooldownTable::find(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return std::nullopt;
  const auto left = std::chrono::floor<Duration>(found->second.end - steady_clock::now());
  if (left > Duration::zero()) return Cooldown{left, found->second.was_asked_for};
  entries_.erase(found);
  return std::nullopt;
}

void CooldownTable::begin(std::string_view key, Cooldown cooldown) {
  const auto now = steady_clock::now();
  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= max_entries) {
    entries_.erase(
        std::ranges::min_element(entries_, {}, [](const auto& one) { return one.second.end; }));
  }
  Entry& entry = entries_[std::string(key)];
  // A call that was already under way must not cut short what the backend has asked for.
  if (entry.was_asked_for &&
      entry.end > now + (cooldown.was_asked_for ? cooldown.left : Duration{}))
    return;
  entry = {now + cooldown.left, cooldown.was_asked_for};
}

}  // namespace postern
