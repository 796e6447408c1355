// How often each source address may do something costly. All workers share one.
#pragma once

#include <map>
#include <mutex>

#include "policy/address.hpp"
#include "proxy/net/signal.hpp"

namespace postern {

class RateLimiter {
 public:
  explicit RateLimiter(std::size_t per_minute) : per_minute_(per_minute) {}

  // False if the source has used up this minute's.
  bool take(const IpAddress& source, Deadline now = Clock::now());

 private:
  std::size_t per_minute_;
  std::mutex mutex_;
  Deadline minute_end_;
  std::map<IpAddress, std::size_t> taken_;
};

}  // namespace postern
