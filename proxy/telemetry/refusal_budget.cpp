#include "proxy/telemetry/refusal_budget.hpp"

#include <algorithm>

namespace postern {
namespace {

// How far ahead of its rate a source may be before each thing happens.
constexpr std::chrono::seconds slows_refusals{4};
constexpr std::chrono::seconds slows_connections{6};
constexpr std::chrono::seconds drops_records{10};

}  // namespace

bool RefusalBudget::spend(const IpAddress& source, std::size_t bytes) {
  const auto now = Clock::now();
  const std::lock_guard lock(mutex_);
  if (now > next_sweep_) {
    std::erase_if(full_at_, [&](const auto& one) { return one.second < now; });
    next_sweep_ = now + drops_records;
  }
  Clock::time_point& full_at = full_at_[source];
  if (full_at > now + drops_records) return false;
  const std::chrono::duration<double> cost(static_cast<double>(bytes) /
                                           static_cast<double>(bytes_per_second_));
  full_at = std::max(full_at, now) + std::chrono::duration_cast<Clock::duration>(cost);
  all_full_at_ = std::max(all_full_at_.load(), full_at);
  return true;
}

RefusalPace RefusalBudget::pace_of(const IpAddress& source) const {
  const auto now = Clock::now();
  if (all_full_at_.load() <= now + slows_refusals) return RefusalPace::free;
  const std::lock_guard lock(mutex_);
  const auto own = full_at_.find(source);
  if (own == full_at_.end() || own->second <= now + slows_refusals) return RefusalPace::free;
  return own->second <= now + slows_connections ? RefusalPace::slow_refusals
                                                : RefusalPace::slow_connections;
}

}  // namespace postern
