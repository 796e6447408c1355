// Takes claims to a ledger, and brings back what they have not used.
#pragma once

#include <mutex>

#include "proxy/net/loop_thread.hpp"
#include "proxy/state/quota_ledger.hpp"

namespace postern {

class QuotaClaims final : public Quotas {
 public:
  explicit QuotaClaims(std::unique_ptr<QuotaLedger> ledger);
  ~QuotaClaims();

  std::shared_ptr<QuotaClaim> claim(QuotaDemand demand) override;

 private:
  void ask(const std::shared_ptr<QuotaClaim>& claim, unsigned retries);
  void give_back(QuotaClaim& claim, bool with_request);
  void after_a_lease(std::function<void()> action);

  std::unique_ptr<QuotaLedger> ledger_;
  std::mutex mutex_;
  bool is_stopping_ = false;
  std::unique_ptr<LoopThread> timers_;  // Made when it is first needed.
};

}  // namespace postern
