// Budgets in the state folder, which several processes may share. A thread of its own writes each
// reservation to budgets.json before the call goes on, in batches, so no worker waits for the disk.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "filters/inference/state.hpp"
#include "proxy/state/budget_file.hpp"
#include "proxy/state/budget_lock.hpp"

namespace postern {

class BudgetStore final : public Budgets {
 public:
  // Throws std::runtime_error if the saved spending cannot be read.
  explicit BudgetStore(const std::filesystem::path& state_dir);

  void reserve(std::shared_ptr<Reservation> reservation, std::function<void()> done) override;
  void settle(std::shared_ptr<Reservation> reservation, std::uint64_t spent) override;

 private:
  struct Request {
    std::shared_ptr<Reservation> reservation;
    std::function<void()> done;  // Empty for a settlement.
    std::uint64_t spent = 0;
  };
  using Batch = std::vector<Request>;

  // This process's part in an account.
  struct Share {
    Duration per{};
    Spending unsaved;
    HeldTokens held;
  };
  using Shares = std::map<std::string, Share, std::less<>>;

  void enqueue(Request request);
  void keep_serving(const std::stop_token& stop);
  void serve(const Batch& batch);
  bool try_to_save(const Batch& batch);
  Shares apply(const Batch& batch, BudgetAccounts& accounts, bool must_refuse) const;
  void release_dead(BudgetAccount& account) const;

  std::filesystem::path file_;

  // Only the thread uses these.
  std::optional<BudgetLock> lock_;
  BudgetAccounts last_read_;
  Shares shares_;
  bool is_failing_ = false;

  std::mutex mutex_;
  std::condition_variable_any has_requests_;
  Batch requests_;
  std::jthread thread_;  // Last, so that it makes its final save while the rest is there.
};

}  // namespace postern
