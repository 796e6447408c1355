// What an agent proposes at policy.local.
#include <stdexcept>

#include "advisor/suggest/scopes.hpp"
#include "base/text.hpp"
#include "filters/approvals/wording.hpp"
#include "filters/policy_local/proposal.hpp"
#include "test/fuzz/harness.hpp"

namespace postern::fuzz {
namespace {

void check_proposed_rule(const approvals::Question& question) {
  for (const std::string& line : approvals::opened_by(question))
    require_equal(printable(line), line, "a proposal is shown as printable text");
  std::vector<PolicyText> files{{"policy.yaml", "version: 1\n"}};
  Diagnostics diagnostics;
  try {
    files.front().text = suggest::change_for(files, Policy(), question, true).text;
  } catch (const std::runtime_error&) {
    return;
  }
  const auto policy = parse_policy(files, diagnostics);
  require(policy != nullptr, "the rule for a proposal leaves the policy valid");
  for (const Entry& entry : policy->entries()) {
    for (const Endpoint& endpoint : entry.endpoints) {
      require(endpoint.protocol == Protocol::rest && !endpoint.host_glob && !endpoint.skip_tls &&
                  endpoint.allowed_ips.empty(),
              "a proposal opens only inspected requests to hosts that it names");
    }
  }
}

// The body of the request.
const FuzzTarget proposals("proposals", [](std::string_view input) {
  const auto proposal = policy_local::read_proposal(input, "/usr/bin/curl");
  if (!proposal) return;
  for (const auto& rule : proposal->rules) {
    if (rule) check_proposed_rule({.is_proposal = true, .scopes = *rule});
  }
});

}  // namespace
}  // namespace postern::fuzz
