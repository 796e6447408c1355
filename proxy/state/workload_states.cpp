#include "proxy/state/workload_states.hpp"

#include "config/store.hpp"
#include "filters/http/escape.hpp"
#include "proxy/state/approval_service.hpp"
#include "proxy/state/local_quotas.hpp"
#include "proxy/state/quota_claims.hpp"
#include "proxy/state/secret_source.hpp"
#include "proxy/state/shared_budgets.hpp"
#include "proxy/state/shared_quotas.hpp"

namespace postern {
namespace {

Task<Result<Secret, std::string>> fetch_password(const StoreSettings& store) {
  PlainFetcher fetcher(store.password.value_or(FromText{}));
  const auto fetched = co_await fetcher.fetch();
  if (!fetched) co_return {boost::system::in_place_error, fetched.error()};
  co_return fetched->value.secret;
}

std::unique_ptr<QuotaLedger> make_ledger(const Settings& settings, Health& health,
                                         StoreClient* store) {
  if (store != nullptr) return std::make_unique<SharedQuotas>(*store);
  return std::make_unique<LocalQuotas>(settings.state_dir, health);
}

}  // namespace

std::string account_of(const std::string& workload, const std::string& project) {
  return project.empty() ? workload
                         : std::string(project_account_prefix) + percent_encode(project, "/");
}

WorkloadStates::WorkloadStates(const Settings& settings, Health& health, Metrics& metrics,
                               std::function<void()> on_narrowed)
    : store_(settings.store
                 ? std::make_unique<StoreClient>(settings, health, metrics, fetch_password)
                 : nullptr),
      project_(settings.project),
      on_narrowed_(std::move(on_narrowed)),
      budgets_(settings.state_dir),
      shared_budgets_(store_ ? std::make_unique<SharedBudgets>(*store_) : nullptr),
      quotas_(std::make_unique<QuotaClaims>(make_ledger(settings, health, store_.get()))),
      responses_(settings.state_dir / "responses"),
      branches_(settings.state_dir / "branches"),
      approvals_(std::make_unique<approvals::Service>(settings)) {}

// The store's callbacks use the other members.
WorkloadStates::~WorkloadStates() {
  if (store_) store_->stop();
}

WorkloadState& WorkloadStates::of(const Workload& workload) {
  const std::lock_guard lock(mutex_);
  Entry& entry = by_name_[workload.name];
  if (!entry.state) {
    const std::string account = account_of(workload.name, project_);
    Approvals& answers = approvals_->open(account, [this, &entry] {
      const std::lock_guard once_it_is_made(mutex_);
      entry.state->narrow();
    });
    WorkloadState::Parts parts{&budgets_,  &responses_,      &entry.cooldowns,
                               &branches_, &entry.redirects, &answers};
    if (shared_budgets_) parts.budgets = shared_budgets_.get();
    parts.quotas = quotas_.get();
    entry.state.emplace(account, parts, on_narrowed_);
  }
  return *entry.state;
}

}  // namespace postern
