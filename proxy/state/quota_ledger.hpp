// Where quotas are counted: in the state folder, or in the store. Any thread may use it.
#pragma once

#include <functional>

#include "filters/quotas/state.hpp"

namespace postern {

// A lease is at most this share of the room that a counter has left, and goes back after so long.
constexpr std::uint64_t lease_divisor = 8;
constexpr Duration lease_time{250};

struct QuotaRefund {
  std::string key;
  std::int64_t period;  // It has no effect on a later one.
  std::uint64_t amount;
};

// Taking and giving back never block, and take effect in the order in which they were made.
class QuotaLedger {
 public:
  virtual ~QuotaLedger() = default;

  // Any thread may call `done`.
  virtual void take(const QuotaDemand& demand, std::function<void(QuotaAnswer)> done) = 0;
  // If it fails, the amounts stay spent.
  virtual void give_back(std::vector<QuotaRefund> refunds) = 0;
  // Finishes what is under way. No `done` is called afterwards.
  virtual void stop() = 0;
};

}  // namespace postern
