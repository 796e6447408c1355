#include "proxy/state/workload_states.hpp"

#include "filters/http/escape.hpp"
#include "proxy/state/approval_service.hpp"
#include "proxy/state/local_quotas.hpp"
#include "proxy/state/quota_claims.hpp"
#include "proxy/state/shared_budgets.hpp"
#include "proxy/state/shared_quotas.hpp"
#include "proxy/state/store_password.hpp"
#include "proxy/taints/taint_store.hpp"

namespace postern {
namespace {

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
                               AuditLog& audit_log, std::function<void()> on_narrowed)
    : store_(settings.store
                 ? std::make_unique<StoreClient>(settings, health, metrics, fetch_store_password)
                 : nullptr),
      project_(settings.project),
      on_narrowed_(std::move(on_narrowed)),
      budgets_(settings.state_dir),
      shared_budgets_(store_ ? std::make_unique<SharedBudgets>(*store_) : nullptr),
      quotas_(std::make_unique<QuotaClaims>(make_ledger(settings, health, store_.get()))),
      responses_(settings.state_dir / "responses"),
      branches_(settings.state_dir / "branches"),
      taints_(std::make_unique<TaintStore>(settings.state_dir, store_.get(), audit_log, metrics)),
      approvals_(std::make_unique<approvals::Service>(settings)) {}

// The store's callbacks use the other members.
WorkloadStates::~WorkloadStates() {
  if (store_) store_->stop();
}

WorkloadState& WorkloadStates::of(const Workload& workload) {
  const std::lock_guard lock(mutex_);
  Entry& entry = by_name_[workload.name];
  if (!entry.state) {
    WorkloadState::Parts parts{&budgets_, &responses_, &entry.cooldowns, &branches_,
                               &entry.redirects};
    if (shared_budgets_) parts.budgets = shared_budgets_.get();
    parts.quotas = quotas_.get();
    const std::string account = account_of(workload.name, project_);
    parts.approvals = &approvals_->open(account, [this, &entry] {
      const std::lock_guard once_it_is_made(mutex_);
      entry.state->narrow();
    });
    entry.taints = &taints_->add_account(workload.name, account);
    parts.taints = entry.taints;
    parts.shared = entry.taints;
    entry.state.emplace(account, parts, on_narrowed_);
    entry.taints->attach(*entry.state);
  }
  return *entry.state;
}

std::vector<std::string> WorkloadStates::follow(const Snapshot& snapshot) {
  std::vector<std::string> faults;
  for (const Workload& workload : snapshot.workloads) {
    of(workload);
    std::unique_lock lock(mutex_);
    TaintAccount& taints = *by_name_[workload.name].taints;
    lock.unlock();
    if (auto fault = taints.follow(workload)) faults.push_back(std::move(*fault));
  }
  return faults;
}

}  // namespace postern
