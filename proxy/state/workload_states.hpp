// The state of every workload. It outlives snapshots, and what must last is in the state folder
// or the store.
#pragma once

#include <map>
#include <mutex>

#include "config/snapshot.hpp"
#include "filters/workload_state.hpp"
#include "proxy/state/branch_files.hpp"
#include "proxy/state/budget_store.hpp"
#include "proxy/state/cooldown_table.hpp"
#include "proxy/state/redirect_table.hpp"
#include "proxy/state/response_files.hpp"

namespace postern {

class AuditLog;
class Health;
class Metrics;
class QuotaClaims;
class SharedBudgets;
class StoreClient;
class TaintAccount;
class TaintStore;

namespace approvals {
class Service;
}

// What a workload's state is saved under. `project` is empty but under `postern run`.
std::string account_of(const std::string& workload, const std::string& project);

// Any thread may use it.
class WorkloadStates {
 public:
  // `on_narrowed` has running flows authorized again. Throws std::runtime_error if what was saved
  // cannot be read.
  WorkloadStates(const Settings& settings, Health& health, Metrics& metrics, AuditLog& audit_log,
                 std::function<void()> on_narrowed);
  ~WorkloadStates();

  approvals::Service& approvals() { return *approvals_; }
  // The same for every snapshot's workload of that name, for as long as this lives.
  WorkloadState& of(const Workload& workload);
  // Before a snapshot is put in force. It blocks, and gives what is wrong with saved taints.
  std::vector<std::string> follow(const Snapshot& snapshot);

 private:
  struct Entry {
    CooldownTable cooldowns;
    RedirectTable redirects;
    TaintAccount* taints = nullptr;
    std::optional<WorkloadState> state;
  };

  std::unique_ptr<StoreClient> store_;  // Null without `store`.
  std::string project_;
  std::function<void()> on_narrowed_;
  BudgetStore budgets_;
  std::unique_ptr<SharedBudgets> shared_budgets_;  // With a store, in place of those.
  std::unique_ptr<QuotaClaims> quotas_;
  ResponseFiles responses_;
  BranchFiles branches_;
  std::mutex mutex_;
  std::map<std::string, Entry> by_name_;
  std::unique_ptr<TaintStore> taints_;             // Its threads use the states.
  std::unique_ptr<approvals::Service> approvals_;  // Last, since its thread uses the others.
};

}  // namespace postern
