#include "proxy/state/budget_file.hpp"

#include <stdexcept>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/files.hpp"
#include "base/json/json.hpp"
#include "base/json/write.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;
using std::chrono::milliseconds;

constexpr std::int64_t budget_file_version = 1;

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

boost::json::object object_of(const BudgetAccount& account) {
  boost::json::array periods;
  for (const auto& [per, spent] : account.periods) {
    boost::json::object period{{"since_ms", spent.since.time_since_epoch().count()},
                               {"tokens", spent.tokens},
                               {"calls", spent.calls}};
    if (per.count() != 0) period["per_ms"] = per.count();
    periods.push_back(std::move(period));
  }
  boost::json::object longest = std::move(periods.back().as_object());
  periods.pop_back();
  if (!periods.empty()) longest["shorter"] = std::move(periods);
  boost::json::array held;
  for (const auto& [process, tokens] : account.held) {
    held.push_back(boost::json::object{
        {"process", process}, {"input", tokens.input}, {"output", tokens.output}});
  }
  if (!held.empty()) longest["held"] = std::move(held);
  return longest;
}

}  // namespace

BudgetAccounts read_budget_file(const fs::path& file) {
  if (!fs::exists(file)) return {};
  const auto text = fs::is_regular_file(file) ? read_whole(file) : std::nullopt;
  if (!text) reject(file, "it cannot be read");
  const auto document = json::Document::parse(*text, "it");
  if (!document) reject(file, document.error().message);
  const json::Value root = document->root();
  if (root["version"].integer() != budget_file_version)
    reject(file, fmt::format("it is not of version {}, the one that this postern reads",
                             budget_file_version));
  if (!root["workloads"].is_object()) reject(file, "it has no 'workloads'");

  BudgetAccounts accounts;
  for (const json::Member account : root["workloads"].members())
    accounts[std::string(account.key)] = read_account(file, account);
  return accounts;
}

std::string format_budget_file(const BudgetAccounts& accounts) {
  boost::json::object workloads;
  for (const auto& [name, account] : accounts) workloads[name] = object_of(account);
  return json::serialize(
             boost::json::object{{"version", budget_file_version}, {"workloads", workloads}}) +
         "\n";
}

}  // namespace postern
