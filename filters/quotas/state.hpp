// What quotas remember from one call to the next. Any thread may use these.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/limits.hpp"
#include "filters/future.hpp"

namespace postern {

// One quota, as it is counted for one workload or source.
struct QuotaCounter {
  std::string key;
  std::uint64_t limit = 0;
  Duration per{};
  bool counts_bytes = false;  // Or else requests.
};

// It is taken from all of its counters, or from none.
struct QuotaDemand {
  std::vector<QuotaCounter> counters;
  // With none, a counter of bytes must still have room for one.
  std::uint64_t bytes = 0;
  // For a stream: `bytes` are spent at once, and up to so many more are lent for a moment, so that
  // not every piece costs a round trip.
  std::optional<std::uint64_t> lease;

  std::uint64_t amount_for(const QuotaCounter& counter) const {
    return counter.counts_bytes ? bytes : 1;
  }
};

struct QuotaAnswer {
  enum class Kind : std::uint8_t {
    granted,
    spent,
    lent,  // As `spent`, but some of it is out on a lease and may come back.
    unavailable,
  };

  Kind kind = Kind::unavailable;
  std::size_t counter = 0;  // Of those that have no room, the last to renew.
  // When that one renews. If it is granted: when the first counter of bytes does.
  Duration until_renewal{};
  std::uint64_t leased = 0;
  std::vector<std::int64_t> periods;  // For each counter, when the one that was charged began.
};

// What is still unused of it goes back when its last owner lets go.
struct QuotaClaim {
  QuotaDemand demand;
  Future<Done> answered = make_future<Done>();

  // The rest only once it is answered.
  QuotaAnswer answer;
  std::atomic<std::uint64_t> unused_bytes = 0;
  std::chrono::steady_clock::time_point expiry;  // Of those: they belong to one period.
  std::atomic<bool> is_request_used = false;
};

class Quotas {
 public:
  // It never blocks. Claims, and what goes back, take effect in order.
  virtual std::shared_ptr<QuotaClaim> claim(QuotaDemand demand) = 0;

 protected:
  ~Quotas() = default;
};

}  // namespace postern
