// Quotas in the state folder, which several processes may share. A thread of its own writes each
// claim to quotas.json before it is answered, in batches, so no worker waits for the disk.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "proxy/state/budget_lock.hpp"
#include "proxy/state/quota_counts.hpp"

namespace postern {

class Health;

class LocalQuotas final : public QuotaLedger {
 public:
  // Throws std::runtime_error if the saved counts cannot be read.
  LocalQuotas(const std::filesystem::path& state_dir, Health& health);

  void take(const QuotaDemand& demand, std::function<void(QuotaAnswer)> done) override;
  void give_back(std::vector<QuotaRefund> refunds) override;
  void stop() override;

 private:
  struct Change {
    std::vector<QuotaRefund> refunds;
    QuotaDemand demand;
    std::function<void(QuotaAnswer)> done;  // Empty for refunds.
    QuotaAnswer answer;
  };

  void enqueue(Change change);
  void keep_saving();
  bool save(std::vector<Change>& batch, bool must_write);
  bool try_to_save(std::vector<Change>& batch, bool must_write);

  std::filesystem::path file_;
  Health& health_;
  std::optional<BudgetLock> lock_;  // Only the thread uses it.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Change> queue_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace postern
