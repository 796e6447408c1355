#include "proxy/state/quota_counts.hpp"

#include <algorithm>
#include <stdexcept>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/files.hpp"
#include "base/json/write.hpp"

namespace postern {
namespace {

using Kind = QuotaAnswer::Kind;

constexpr std::int64_t version = 1;

}  // namespace

void drop_ended_periods(QuotaCounts& counts, std::int64_t now) {
  // A clock that was set back must not put a renewal off for long.
  for (auto& [key, count] : counts) count.since = std::min(count.since, now);
  std::erase_if(counts, [&](const auto& one) { return now - one.second.since >= one.second.per; });
}

QuotaAnswer take_from(QuotaCounts& counts, const QuotaDemand& demand, std::int64_t now) {
  QuotaAnswer answer{.kind = Kind::granted, .leased = demand.lease.value_or(0)};
  std::optional<QuotaAnswer> shortage;
  bool is_only_lent = true;
  std::vector<QuotaCount> running;
  for (const QuotaCounter& counter : demand.counters) {
    const auto found = counts.find(counter.key);
    const QuotaCount count = running.emplace_back(
        found == counts.end() ? QuotaCount{now, counter.per.count()} : found->second);
    const Duration left(count.since + count.per - now);
    const std::uint64_t room = counter.limit - std::min<std::uint64_t>(count.used, counter.limit);
    const std::uint64_t amount = demand.amount_for(counter);
    if (room < std::max<std::uint64_t>(amount, 1)) {
      is_only_lent &= now < count.lent_until && amount <= counter.limit;
      if (!shortage || left > shortage->until_renewal)
        shortage = {.counter = running.size() - 1, .until_renewal = left};
    } else if (counter.counts_bytes) {
      answer.leased = std::min(answer.leased, (room - amount) / lease_divisor);
      if (answer.until_renewal == Duration() || left < answer.until_renewal)
        answer.until_renewal = left;
    }
  }
  if (shortage) {
    shortage->kind = is_only_lent ? Kind::lent : Kind::spent;
    return *shortage;
  }
  for (const QuotaCounter& counter : demand.counters) {
    QuotaCount& count = counts[counter.key] = running[answer.periods.size()];
    count.used += static_cast<std::int64_t>(demand.amount_for(counter) + answer.leased);
    if (answer.leased > 0) count.lent_until = now + 2 * lease_time.count();
    answer.periods.push_back(count.since);
  }
  return answer;
}

void give_back_to(QuotaCounts& counts, const QuotaRefund& refund) {
  const auto found = counts.find(refund.key);
  if (found == counts.end() || found->second.since != refund.period) return;
  found->second.used -= std::min(found->second.used, static_cast<std::int64_t>(refund.amount));
}

QuotaCounts read_quota_file(const std::filesystem::path& file) {
  if (!std::filesystem::exists(file)) return {};
  const auto unusable = [&](std::string_view why) {
    return std::runtime_error(fmt::format(
        "cannot use {}: {}. Removing it starts every quota afresh", file.string(), why));
  };
  const auto text = std::filesystem::is_regular_file(file) ? read_whole(file) : std::nullopt;
  if (!text) throw unusable("it cannot be read");
  const auto document = json::Document::parse(*text, "it");
  if (!document) throw unusable(document.error().message);
  const json::Value saved = document->root()["counts"];
  if (document->root()["version"].integer() != version || !saved.is_object())
    throw unusable(
        fmt::format("it is not of version {}, the one that this postern reads", version));

  QuotaCounts counts;
  for (const json::Member member : saved.members()) {
    const auto number = [&](std::string_view name) {
      const std::int64_t value = member.value[name].integer().value_or(-1);
      if (value < 0 || value > std::int64_t{1} << 53)
        throw unusable(fmt::format("'{}' of '{}' is not a count", name, member.key));
      return value;
    };
    counts[std::string(member.key)] = {number("since_ms"), number("per_ms"), number("used"),
                                       number("lent_until_ms")};
  }
  return counts;
}

std::string format_quota_file(const QuotaCounts& counts) {
  boost::json::object saved;
  for (const auto& [key, count] : counts) {
    saved[key] = {{"since_ms", count.since},
                  {"per_ms", count.per},
                  {"used", count.used},
                  {"lent_until_ms", count.lent_until}};
  }
  return json::serialize(boost::json::object{{"version", version}, {"counts", saved}}) + "\n";
}

}  // namespace postern
