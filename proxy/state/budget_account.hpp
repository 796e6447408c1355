// The arithmetic of one account.
#pragma once

#include "filters/inference/state.hpp"
#include "proxy/state/budget_file.hpp"

namespace postern {

// Starts the period again if it is over.
void renew_if_due(Spending& spending, Duration per, Spending::Time now);

// The named account, with a running period of this length. A new length goes on from what the
// account has spent, so that changing `per` forgets nothing.
BudgetAccount& open_account(BudgetAccounts& accounts, const std::string& name, Duration per,
                            Spending::Time now);

void charge(BudgetAccount& account, std::uint64_t tokens, std::uint64_t calls);

// Why an open account has no room for one more call.
std::optional<Budgets::Shortage> find_shortage(const BudgetAccount& account, const Budget& budget,
                                               Spending::Time now);

}  // namespace postern
