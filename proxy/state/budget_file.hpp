// budgets.json in the state folder. Failures throw std::runtime_error, naming the file.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

namespace postern {

struct Spending {
  using Time = std::chrono::sys_time<std::chrono::milliseconds>;

  Time since;  // The start of the period.
  std::uint64_t tokens = 0;
  std::uint64_t calls = 0;

  bool operator==(const Spending&) const = default;
};

// Tokens that are set aside for running calls.
struct HeldTokens {
  std::uint64_t input = 0;
  std::uint64_t output = 0;

  bool operator==(const HeldTokens&) const = default;
};

struct BudgetAccount {
  // By the length of the period, since processes that share an account may differ in it. The
  // length is zero where the file gives none.
  std::map<std::chrono::milliseconds, Spending> periods;
  std::map<std::int64_t, HeldTokens> held;  // By the process's id in BudgetLock.

  bool operator==(const BudgetAccount&) const = default;
};
using BudgetAccounts = std::map<std::string, BudgetAccount, std::less<>>;

// Empty if there is no such file.
BudgetAccounts read_budget_file(const std::filesystem::path& file);
std::string format_budget_file(const BudgetAccounts& accounts);

}  // namespace postern
