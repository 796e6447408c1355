// Quotas in the store. Each counter is a hash that expires with its period, by the store's clock.
#pragma once

#include "proxy/state/quota_ledger.hpp"
#include "proxy/store/client.hpp"

namespace postern {

class SharedQuotas final : public QuotaLedger {
 public:
  explicit SharedQuotas(StoreClient& store) : store_(store) {}

  void take(const QuotaDemand& demand, std::function<void(QuotaAnswer)> done) override;
  void give_back(std::vector<QuotaRefund> refunds) override;
  void stop() override { store_.stop(); }

 private:
  StoreClient& store_;
};

}  // namespace postern
