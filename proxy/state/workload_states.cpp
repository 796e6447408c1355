#include "proxy/state/workload_states.hpp"

#include "filters/http/escape.hpp"
#include "proxy/state/approval_service.hpp"

namespace postern {

std::string account_of(const std::string& workload, const std::string& project) {
  return project.empty() ? workload
                         : std::string(project_account_prefix) + percent_encode(project, "/");
}

WorkloadStates::WorkloadStates(const Settings& settings, std::function<void()> on_narrowed)
    : project_(settings.project),
      on_narrowed_(std::move(on_narrowed)),
      budgets_(settings.state_dir),
      responses_(settings.state_dir / "responses"),
      branches_(settings.state_dir / "branches"),
      approvals_(std::make_unique<approvals::Service>(settings)) {}

WorkloadStates::~WorkloadStates() = default;

WorkloadState& WorkloadStates::of(const Workload& workload) {
  const std::lock_guard lock(mutex_);
  Entry& entry = by_name_[workload.name];
  if (!entry.state) {
    const std::string account = account_of(workload.name, project_);
    Approvals& answers = approvals_->open(account, [this, &entry] {
      const std::lock_guard once_it_is_made(mutex_);
      entry.state->narrow();
    });
    entry.state.emplace(account,
                        WorkloadState::Parts{&budgets_, &responses_, &entry.cooldowns, &branches_,
                                             &entry.redirects, &answers},
                        on_narrowed_);
  }
  return *entry.state;
}

}  // namespace postern
