#include "proxy/limits/rate_limiter.hpp"

namespace postern {
namespace {

// A workload that forges its source could otherwise fill the memory within the minute.
constexpr std::size_t max_sources = 65'536;

}  // namespace

bool RateLimiter::take(const IpAddress& source, Deadline now) {
  const std::lock_guard lock(mutex_);
  if (now >= minute_end_) {
    taken_.clear();
    minute_end_ = now + std::chrono::minutes(1);
  }
  if (taken_.size() >= max_sources && !taken_.contains(source)) return false;
  return ++taken_[source] <= per_minute_;
}

}  // namespace postern
