#include "proxy/state/rest_table.hpp"

#include <algorithm>

namespace postern {

using std::chrono::steady_clock;

std::optional<Rests::Rest> RestTable::find(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return std::nullopt;
  const auto left = std::chrono::floor<Duration>(found->second.end - steady_clock::now());
  if (left > Duration::zero()) return Rest{left, found->second.was_asked_for};
  entries_.erase(found);
  return std::nullopt;
}

void RestTable::begin(std::string_view key, Rest rest) {
  const auto now = steady_clock::now();
  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= max_entries) {
    entries_.erase(
        std::ranges::min_element(entries_, {}, [](const auto& one) { return one.second.end; }));
  }
  Entry& entry = entries_[std::string(key)];
  // A call that was already under way must not cut short what the backend has asked for.
  if (entry.was_asked_for && entry.end > now + (rest.was_asked_for ? rest.left : Duration{}))
    return;
  entry = {now + rest.left, rest.was_asked_for};
}

}  // namespace postern
