#include "filters/policy_local/under_ceilings.hpp"

#include <algorithm>

#include "policy/verdict.hpp"

namespace postern::policy_local {
namespace {

// A binary may have the ceiling's entry through an ancestor, so binaries are not looked at.
bool may_be_allowed(const approvals::Scope& scope, const Policy& ceiling) {
  const auto admission =
      admit(ceiling, {.identity = Caller::Identity::unchecked}, {scope.host, scope.port});
  if (!admission) return false;
  const auto glob = Glob::compile(scope.path, Separator::slash);
  const auto may_fit = [&](const Rule& rule) {
    if (!rule.http) return true;
    const auto& path = rule.http->path;
    return (scope.method == "*" || fits_method(*rule.http, scope.method)) &&
           (!path || !glob || path->intersects(*glob));
  };
  return std::ranges::any_of(admission->endpoints, [&](const Endpoint* endpoint) {
    return endpoint->protocol != Protocol::rest || std::ranges::any_of(endpoint->allow, may_fit);
  });
}

}  // namespace

void keep_under_ceilings(Proposal& proposal, const Workload& workload) {
  for (const auto& ceiling : workload.ceilings) {
    for (auto& rule : proposal.rules) {
      if (!rule) continue;
      std::erase_if(*rule, [&](const auto& scope) { return !may_be_allowed(scope, *ceiling); });
      if (rule->empty())
        rule = std::string("the ceiling does not allow this, and nobody can lift it");
    }
  }
}

}  // namespace postern::policy_local
