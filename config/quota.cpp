#include "config/quota.hpp"

#include <fmt/core.h>

namespace postern {
namespace {

constexpr std::int64_t most_requests = std::int64_t{1} << 40;

void read_quota(const Field& field, std::vector<std::shared_ptr<const Quota>>& quotas) {
  field.expect_keys({"requests", "upload", "per", "each", "hosts"});
  if (field && !field.is_map()) return;
  if (!field["requests"] && !field["upload"]) field.error("it needs `requests`, `upload` or both");
  if (!field["per"]) field.error("it needs `per`, the time after which it renews, such as 1m");
  const auto per = field["per"].duration();
  const Quota common{
      .per = per.value_or(Duration{}),
      .is_for_each_source =
          field["each"].keyword<bool>({{"workload", false}, {"source", true}}).value_or(false),
      .hosts = read_host_scope(field["hosts"])};
  const auto add = [&](Quota::Unit unit, std::string_view name, std::uint64_t limit,
                       std::string_view noun) {
    if (!per) return;
    Quota quota = common;
    quota.unit = unit;
    quota.limit = limit;
    const std::string hosts = quota.hosts.text();
    quota.key = fmt::format("{}/{}/{}", name, per->count(), hosts);
    quota.summary =
        fmt::format("{} {} per {}{}{}", field[name].text().value_or(""), noun,
                    field["per"].text().value_or(""), hosts.empty() ? "" : " to ", hosts);
    quotas.push_back(std::make_shared<const Quota>(std::move(quota)));
  };
  if (const auto requests = field["requests"].integer(1, most_requests))
    add(Quota::Unit::requests, "requests", *requests, *requests == 1 ? "request" : "requests");
  if (const auto bytes = field["upload"].size()) {
    const bool has_unit = field["upload"].text() != std::to_string(*bytes);
    add(Quota::Unit::upload, "upload", *bytes, has_unit ? "uploaded" : "bytes uploaded");
  }
}

}  // namespace

std::vector<std::shared_ptr<const Quota>> read_quotas(const Field& field) {
  std::vector<std::shared_ptr<const Quota>> quotas;
  for (const auto& item : field.one_or_more()) read_quota(item, quotas);
  return quotas;
}

}  // namespace postern
