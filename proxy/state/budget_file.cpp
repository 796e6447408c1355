#include "proxy/state/budget_file.hpp"

#include <stdexcept>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/json/json.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;
using std::chrono::milliseconds;

constexpr std::int64_t version = 1;

[[noreturn]] void reject(const fs::path& file, std::string_view why) {
  throw std::runtime_error(
      fmt::format("cannot use {}: {}. Removing it starts every budget afresh", file.string(), why));
}

BudgetAccount read_account(const fs::path& file, json::Member written) {
  const auto count = [&](json::Value object, std::string_view key) {
    const std::int64_t value = object[key].integer().value_or(-1);
    if (value < 0) reject(file, fmt::format("'{}' of '{}' is not a count", key, written.key));
    return static_cast<std::uint64_t>(value);
  };
  BudgetAccount account;
  const auto read_period = [&](json::Value period) {
    account.periods[milliseconds(period["per_ms"] ? count(period, "per_ms") : 0)] = {
        Spending::Time(milliseconds(count(period, "since_ms"))), count(period, "tokens"),
        count(period, "calls")};
  };
  read_period(written.value);
  for (const json::Value period : written.value["shorter"].items()) read_period(period);
  for (const json::Value held : written.value["held"].items()) {
    account.held[static_cast<std::int64_t>(count(held, "process"))] = {count(held, "input"),
                                                                       count(held, "output")};
  }
  return account;
}

std::string format_account(const BudgetAccount& account) {
  std::vector<std::string> periods;
  for (const auto& [per, spent] : account.periods) {
    periods.push_back(
        fmt::format(R"("since_ms": {}, "tokens": {}, "calls": {}{})",
                    spent.since.time_since_epoch().count(), spent.tokens, spent.calls,
                    per.count() == 0 ? "" : fmt::format(R"(, "per_ms": {})", per.count())));
  }
  std::string text = std::move(periods.back());
  periods.pop_back();
  if (!periods.empty()) text += fmt::format(R"(, "shorter": [{{{}}}])", join(periods, "}, {"));
  std::vector<std::string> held;
  for (const auto& [process, tokens] : account.held) {
    held.push_back(fmt::format(R"({{"process": {}, "input": {}, "output": {}}})", process,
                               tokens.input, tokens.output));
  }
  if (!held.empty()) text += fmt::format(R"(, "held": [{}])", join(held, ", "));
  return text;
}

}  // namespace

BudgetAccounts read_budget_file(const fs::path& file) {
  if (!fs::exists(file)) return {};
  const auto text = fs::is_regular_file(file) ? read_whole(file) : std::nullopt;
  if (!text) reject(file, "it cannot be read");
  const auto document = json::Document::parse(*text, "it");
  if (!document) reject(file, document.error().message);
  const json::Value root = document->root();
  if (root["version"].integer() != version)
    reject(file, fmt::format("it is not of version {}, the one that this postern reads", version));
  if (!root["workloads"].is_object()) reject(file, "it has no 'workloads'");

  BudgetAccounts accounts;
  for (const json::Member account : root["workloads"].members())
    accounts[std::string(account.key)] = read_account(file, account);
  return accounts;
}

std::string format_budget_file(const BudgetAccounts& accounts) {
  std::vector<std::string> lines;
  for (const auto& [name, account] : accounts)
    lines.push_back(fmt::format("  {}: {{{}}}", json_string(name), format_account(account)));
  return fmt::format("{{\"version\": {}, \"workloads\": {{\n{}\n}}}}\n", version,
                     join(lines, ",\n"));
}

}  // namespace postern
