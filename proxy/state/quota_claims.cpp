#include "proxy/state/quota_claims.hpp"

#include <utility>

namespace postern {
namespace {

using Kind = QuotaAnswer::Kind;

// How often a claim waits for others' leases to come back.
constexpr unsigned max_retries = 4;

Task<> run_later(std::function<void()> action) {
  co_await wait_until(Clock::now() + lease_time);
  action();
}

}  // namespace

QuotaClaims::QuotaClaims(std::unique_ptr<QuotaLedger> ledger) : ledger_(std::move(ledger)) {}

// The ledger may answer until it is gone.
QuotaClaims::~QuotaClaims() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  timers_.reset();
  ledger_->stop();
}

std::shared_ptr<QuotaClaim> QuotaClaims::claim(QuotaDemand demand) {
  std::shared_ptr<QuotaClaim> claim(new QuotaClaim{std::move(demand)}, [this](QuotaClaim* last) {
    const std::unique_ptr<QuotaClaim> owner(last);
    if (last->answer.kind == Kind::granted) give_back(*last, !last->is_request_used);
  });
  ask(claim, max_retries);
  return claim;
}

void QuotaClaims::ask(const std::shared_ptr<QuotaClaim>& claim, unsigned retries) {
  const auto asked = Clock::now();
  ledger_->take(claim->demand, [this, owned = claim, retries, asked](QuotaAnswer answer) mutable {
    auto one = std::move(owned);
    if (answer.kind == Kind::lent && retries > 0)
      return after_a_lease([this, one, retries] { ask(one, retries - 1); });
    one->answer = std::move(answer);
    one->expiry = asked + one->answer.until_renewal;
    one->unused_bytes = one->demand.lease ? one->answer.leased : one->demand.bytes;
    if (one->answer.leased > 0) {
      after_a_lease([this, weak = std::weak_ptr(one)] {
        if (const auto leased = weak.lock()) give_back(*leased, false);
      });
    }
    // Let go first, so that what its flow gives back comes before that flow's next claim.
    const auto answered = one->answered;
    one.reset();
    answered->set({});
  });
}

void QuotaClaims::give_back(QuotaClaim& claim, bool with_request) {
  const std::uint64_t bytes = claim.unused_bytes.exchange(0);
  std::vector<QuotaRefund> refunds;
  for (std::size_t index = 0; index < claim.demand.counters.size(); ++index) {
    const QuotaCounter& counter = claim.demand.counters[index];
    const std::uint64_t amount = counter.counts_bytes ? bytes : std::uint64_t{with_request};
    if (amount > 0) refunds.push_back({counter.key, claim.answer.periods[index], amount});
  }
  if (!refunds.empty()) ledger_->give_back(std::move(refunds));
}

void QuotaClaims::after_a_lease(std::function<void()> action) {
  const std::scoped_lock lock(mutex_);
  if (is_stopping_) return;
  if (!timers_) timers_ = std::make_unique<LoopThread>();
  timers_->spawn([action = std::move(action)] { return run_later(action); });
}

}  // namespace postern
