#include "proxy/state/workload_states.hpp"

#include "filters/http/escape.hpp"

namespace postern {

WorkloadStates::WorkloadStates(const Settings& settings, std::function<void()> on_narrowed)
    : project_(settings.project),
      on_narrowed_(std::move(on_narrowed)),
      budgets_(settings.state_dir),
      responses_(settings.state_dir / "responses"),
      branches_(settings.state_dir / "branches") {}

WorkloadState& WorkloadStates::of(const Workload& workload) {
  const std::lock_guard lock(mutex_);
  Entry& entry = by_name_[workload.name];
  if (!entry.state) {
    entry.state.emplace(project_.empty()
                            ? workload.name
                            : std::string(project_account_prefix) + percent_encode(project_, "/"),
                        WorkloadState::Parts{&budgets_, &responses_, &entry.cooldowns, &branches_,
                                             &entry.redirects},
                        on_narrowed_);
  }
  return *entry.state;
}

}  // namespace postern
