#include "config/taints.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "config/inference.hpp"
#include "policy/taint_set.hpp"

namespace postern {

TaintSet read_taints(const Field& field) {
  std::set<std::string> names;
  for (const auto& item : field.one_or_more()) {
    const auto text = item.required_text();
    if (auto name = text ? taint_name(*text) : std::nullopt) {
      names.insert(std::move(*name));
    } else if (text) {
      item.error(fmt::format("{}; write several as [first, second]", taint_name_rule));
    }
  }
  return {names.begin(), names.end()};
}

std::vector<const Policy*> policies_of(const Workload& workload) {
  std::vector<const Policy*> policies{workload.policy.get()};
  for (const auto& ceiling : workload.ceilings) policies.push_back(ceiling.get());
  return policies;
}

TaintSet starting_taints(const Workload& workload) {
  TaintSet taints = workload.policy->taints();
  for (const auto& ceiling : workload.ceilings) add_to(taints, ceiling->taints());
  return taints;
}

TaintSet possible_taints(const Workload& workload) {
  TaintSet taints = starting_taints(workload);
  for (const Policy* policy : policies_of(workload)) {
    if (policy->named_taints().empty()) continue;
    for (const Entry& entry : policy->entries()) add_to(taints, entry.taints);
  }
  return taints;
}

bool names_taints(const Workload& workload) {
  const auto names_some = [](const auto& policy) { return !policy->named_taints().empty(); };
  return names_some(workload.policy) || std::ranges::any_of(workload.ceilings, names_some);
}

void check_tolerated_taints(const Snapshot& snapshot, Diagnostics& diagnostics) {
  TaintSet given;
  std::set<const Policy*> policies;
  for (const Workload& workload : snapshot.workloads) {
    add_to(given, possible_taints(workload));
    for (const Policy* policy : policies_of(workload)) policies.insert(policy);
  }
  const std::vector<std::string_view> known(given.begin(), given.end());
  const auto check = [&](const TaintSet& tolerated, const Source& source, std::string_view key) {
    for (const std::string& name : without(tolerated, given)) {
      diagnostics.warn(source, fmt::format("{}: no `taints` names '{}'{}", key, name,
                                           did_you_mean(name, known)));
    }
  };
  for (const Policy* policy : policies) {
    if (tolerates(given, policy->named_taints())) continue;
    for (const Entry& entry : policy->entries())
      check(entry.tolerates, entry.source, fmt::format("network_policies.{}.tolerates", entry.key));
  }
  const auto& inference = snapshot.settings.inference;
  if (!inference) return;
  check(inference->tools.tolerates, inference->entry().source, "inference.tools_tolerate");
  for (const Route& route : inference->routes) {
    check(route.tolerates, route.rule.source,
          fmt::format("`tolerates` of the route '{:.60}'", route.name));
  }
}

}  // namespace postern
