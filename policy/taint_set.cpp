#include "policy/taint_set.hpp"

#include <algorithm>
#include <iterator>

#include "base/text.hpp"
#include "policy/target.hpp"

namespace postern {
namespace {

constexpr std::size_t max_taint_name_length = 63;

bool may_cover(const PathSelector& selector, std::string_view path) {
  return selector.covers(path) || selector.selects(path) ||
         selector.covers_one_of(PathSpellings(path));
}

bool may_cover(const Endpoint& endpoint, std::optional<std::string_view> text) {
  if (!text || endpoint.has_dead_path || endpoint.path.pattern().empty()) return true;
  const auto target = Target::parse(*text);
  // Nobody knows which resource a server makes of such a path.
  if (!target || target->is_ambiguous) return true;
  return may_cover(endpoint.path, target->path) ||
         (target->literal_path && may_cover(endpoint.path, *target->literal_path));
}

}  // namespace

void add_to(TaintSet& set, const TaintSet& more) {
  if (tolerates(set, more)) return;
  TaintSet both;
  std::ranges::set_union(set, more, std::back_inserter(both));
  set = std::move(both);
}

TaintSet without(const TaintSet& set, const TaintSet& others) {
  TaintSet rest;
  std::ranges::set_difference(set, others, std::back_inserter(rest));
  return rest;
}

TaintSet common_to(const TaintSet& set, const TaintSet& other) {
  TaintSet common;
  std::ranges::set_intersection(set, other, std::back_inserter(common));
  return common;
}

bool tolerates(const TaintSet& tolerated, const TaintSet& taints) {
  return std::ranges::includes(tolerated, taints);
}

std::optional<std::string> taint_name(std::string_view written) {
  if (written.empty() || written.size() > max_taint_name_length || !is_alnum_or(written, "-_."))
    return std::nullopt;
  return lowercase(written);
}

std::vector<const Entry*> tainting_entries(const Policy& policy, const Authority& authority,
                                           std::optional<std::string_view> target) {
  std::vector<const Entry*> entries;
  if (policy.named_taints().empty()) return entries;
  for (const Endpoint* endpoint : policy.index().find(authority.host)) {
    if (!endpoint->entry->taints.empty() && endpoint->fits_port(authority.port) &&
        may_cover(*endpoint, target))
      entries.push_back(endpoint->entry);
  }
  return entries;
}

std::optional<Admission> admit_tolerant(const Policy& policy, const Caller& caller,
                                        const Authority& authority, const TaintSet& taints) {
  auto admission = admit(policy, caller, authority);
  if (!admission) return std::nullopt;
  std::erase_if(admission->endpoints, [&](const Endpoint* endpoint) {
    return !tolerates(endpoint->entry->tolerates, taints);
  });
  if (admission->endpoints.empty()) return std::nullopt;
  if (admission->mode == Admission::Mode::inspected &&
      std::ranges::none_of(admission->endpoints, &Endpoint::is_inspected))
    admission->mode = Admission::Mode::uninspected;
  admission->addresses = AddressRule::of(admission->endpoints);
  return std::move(*admission);
}

}  // namespace postern
