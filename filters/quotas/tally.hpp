// What one call takes from its quotas.
#pragma once

#include "config/quota.hpp"
#include "filters/quotas/state.hpp"
#include "filters/step.hpp"

namespace postern {

// The workload's and the top-level ones that cover an authorized call. Of several that are counted
// under one key, only the strictest.
std::vector<const Quota*> quotas_for(const Call& call);

// Whether the call may send any number of bytes, as far as is known yet.
bool is_unbounded(const Call& call);

class QuotaTally {
 public:
  explicit QuotaTally(const Call& call);
  QuotaTally(const QuotaTally&) = delete;
  QuotaTally& operator=(const QuotaTally&) = delete;
  ~QuotaTally();

  // Claims the request, and as much of its body as is known. It is asked again after its wait.
  Step open();
  // Until this, all that was claimed would go back.
  void count_request();
  bool counts_bytes() const;
  // Whether the first `total` bytes may leave. If not yet, the exchange is woken when to ask again.
  // A body that is sent a second time costs nothing more.
  Result<bool> pay_up_to(std::uint64_t total);

 private:
  void claim(std::uint64_t bytes, std::optional<std::uint64_t> lease);
  bool draw(std::uint64_t bytes);
  std::optional<Refusal> refusal() const;

  const Call& call_;
  std::vector<const Quota*> quotas_;  // One for each of the claim's counters.
  std::shared_ptr<QuotaClaim> claim_;
  std::uint64_t paid_ = 0;
  bool awaits_lease_ = false;
};

}  // namespace postern
