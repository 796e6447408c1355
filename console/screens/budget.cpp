#include "console/screens/budget.hpp"

#include <chrono>

#include <boost/json/value.hpp>

#include "config/inference.hpp"
#include "proxy/state/budget_account.hpp"
#include "proxy/state/workload_states.hpp"

namespace postern::console {

boost::json::value json_budget(const Snapshot& snapshot, const std::filesystem::path& state_dir) {
  const Settings& settings = snapshot.settings;
  if (!settings.inference || !settings.inference->budget) return nullptr;
  const Budget& budget = *settings.inference->budget;
  boost::json::object object{{"per_ms", budget.per.count()}};
  if (budget.tokens != UINT64_MAX) object["tokens"] = budget.tokens;
  if (budget.calls != UINT64_MAX) object["calls"] = budget.calls;
  if (settings.store) return object;  // The store has the count.

  const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  BudgetAccounts accounts = read_budget_file(state_dir / "budgets.json");
  const Spending& spent =
      open_account(accounts, account_of(settings.workload_name, settings.project), budget.per, now)
          .periods.at(budget.per);
  object["spent_tokens"] = spent.tokens;
  object["spent_calls"] = spent.calls;
  if (spent.calls > 0) object["renews_ms"] = (spent.since + budget.per).time_since_epoch().count();
  return object;
}

}  // namespace postern::console
