#include "advisor/activity.hpp"

#include <fmt/core.h>

#include "advisor/audit/reader.hpp"
#include "base/text.hpp"
#include "policy/authority.hpp"

namespace postern {
namespace {

// Null once the map is full of other keys.
template <class Map>
Map::mapped_type* slot(Map& map, const typename Map::key_type& key) {
  return map.size() < Activity::max_kinds || map.contains(key) ? &map[key] : nullptr;
}

std::string host_of(const AuditRecord& record) {
  const std::string host(record.host);
  return record.port == 0 ? host : Authority{host, record.port}.in_url(true);
}

// The operation is "push refs/heads/a, delete refs/heads/b".
void add_pushes(const AuditRecord& record, std::set<Activity::Push>& pushes) {
  std::string_view path = record.path;
  if (path.ends_with('/')) path.remove_suffix(1);
  path = path.substr(0, path.rfind('/'));
  if (path.ends_with(".git")) path.remove_suffix(std::string_view(".git").size());
  for (const auto item : split(record.operation, ',')) {
    const auto [verb, ref] = cut(trim(item), ' ');
    if ((verb != "push" && verb != "delete") || pushes.size() >= Activity::max_kinds) continue;
    pushes.insert({host_of(record).append(path), percent_decode(ref).value_or(std::string(ref)),
                   verb == "delete"});
  }
}

}  // namespace

std::string Activity::Refused::text() const {
  return printable(fmt::format(
      "{:.16} {:.100}{:.60} by {:.100} ({:.40})", method.empty() ? "TCP" : method, host, path,
      binary.empty() ? "an unknown program" : binary.substr(binary.rfind('/') + 1), reason));
}

void Activity::add(const AuditRecord& record, const Policy& policy) {
  if (record.decision == "deny") {
    if (record.is_quiet_under(policy)) return;
    ++refused;
    const Refused kind{std::string(record.binary), std::string(record.method), host_of(record),
                       std::string(record.path), std::string(record.reason)};
    if (auto* count = slot(refusals, kind)) ++*count;
    return;
  }
  if (record.decision == "audit" && !record.is_quiet_under(policy)) ++audited;
  if (auto* count = record.host.empty() ? nullptr : slot(hosts, host_of(record))) ++*count;
  if (record.status / 100 == 2 && is_push(record.path, {})) add_pushes(record, pushes);
  if (record.input_tokens == 0 && record.output_tokens == 0) return;
  if (auto* sum = slot(tokens, std::string(record.model))) {
    ++sum->calls;
    sum->input += record.input_tokens;
    sum->cached += record.cached_tokens;
    sum->output += record.output_tokens;
    sum->is_estimate |= record.tokens_estimated;
  }
}

std::vector<std::pair<Activity::Refused, std::size_t>> Activity::ranked_refusals() const {
  std::vector<std::pair<Refused, std::size_t>> ranked(refusals.begin(), refusals.end());
  std::ranges::sort(ranked, [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  return ranked;
}

Activity read_activity(const std::filesystem::path& log, const Policy& policy,
                       std::string_view since, std::string_view until) {
  Activity activity;
  if (std::error_code missing; !std::filesystem::is_regular_file(log, missing)) return activity;
  read_audit_file(log, [&](const AuditRecord& record) {
    if (record.time >= since && record.time.substr(0, until.size()) <= until)
      activity.add(record, policy);
  });
  return activity;
}

}  // namespace postern
