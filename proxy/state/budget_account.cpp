#include "proxy/state/budget_account.hpp"

#include <algorithm>

namespace postern {
namespace {

// In a file without periods, `postern run` charged every project to "default". Which project spent
// what is unknown, so each starts from the whole until that period ends.
Spending first_spending(const BudgetAccounts& accounts, std::string_view name, Spending::Time now) {
  const auto shared = accounts.find("default");
  if (!name.starts_with(project_account_prefix) || shared == accounts.end()) return {now};
  const auto period = shared->second.periods.find(Duration::zero());
  return period == shared->second.periods.end() ? Spending{now} : period->second;
}

}  // namespace

void renew_if_due(Spending& spending, Duration per, Spending::Time now) {
  // A clock that was set back must neither renew a budget nor put its renewal off for long.
  spending.since = std::min(spending.since, now);
  if (now - spending.since >= per) spending = {now};
}

BudgetAccount& open_account(BudgetAccounts& accounts, const std::string& name, Duration per,
                            Spending::Time now) {
  BudgetAccount& account = accounts[name];
  auto& periods = account.periods;
  const Spending so_far =
      periods.empty() ? first_spending(accounts, name, now) : periods.rbegin()->second;
  renew_if_due(periods.try_emplace(per, so_far).first->second, per, now);
  std::erase_if(periods, [&](const auto& one) {
    return one.first != per && now - one.second.since >= one.first;
  });
  return account;
}

void charge(BudgetAccount& account, std::uint64_t tokens, std::uint64_t calls) {
  for (auto& [per, spending] : account.periods) {
    spending.tokens += tokens;
    spending.calls += calls;
  }
}

std::optional<Budgets::Shortage> find_shortage(const BudgetAccount& account, const Budget& budget,
                                               Spending::Time now) {
  using enum Budgets::Shortage::Of;
  const Spending& spent = account.periods.at(budget.per);
  const Duration left = spent.since + budget.per - now;
  if (spent.tokens >= budget.tokens) return Budgets::Shortage{tokens, left};
  if (spent.calls >= budget.calls) return Budgets::Shortage{calls, left};
  std::uint64_t with_held = spent.tokens;
  for (const auto& [process, held] : account.held) with_held += held.input + held.output;
  if (with_held >= budget.tokens) return Budgets::Shortage{tokens_not_held, left};
  return std::nullopt;
}

}  // namespace postern
