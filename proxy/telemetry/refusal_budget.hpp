// How fast each source's refusals may fill the audit log: a token bucket, which holds a few seconds
// of limits.refusal_log_bytes_per_source.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>

#include "policy/address.hpp"

namespace postern {

enum class RefusalPace : std::uint8_t {
  free,
  slow_refusals,     // The bucket is empty.
  slow_connections,  // And the source overdraws it, with refusals that it does not wait for.
};

// Any thread may use it.
class RefusalBudget {
 public:
  using Clock = std::chrono::steady_clock;

  explicit RefusalBudget(std::size_t bytes_per_second) : bytes_per_second_(bytes_per_second) {}

  // False if the source has overdrawn it so far that the record must be dropped.
  bool spend(const IpAddress& source, std::size_t bytes);
  RefusalPace pace_of(const IpAddress& source) const;

 private:
  std::size_t bytes_per_second_;
  mutable std::mutex mutex_;
  std::map<IpAddress, Clock::time_point> full_at_;
  Clock::time_point next_sweep_;
  // So that an ordinary connection takes no lock.
  std::atomic<Clock::time_point> all_full_at_;
};

}  // namespace postern
