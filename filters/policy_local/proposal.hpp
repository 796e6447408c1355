// The body of OpenShell's POST /v1/proposals.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "filters/approvals/model.hpp"

namespace postern::policy_local {

struct Proposal {
  std::string intent;
  // For each of its operations: what that asks for, or why it cannot be asked.
  std::vector<Result<std::vector<approvals::Scope>, std::string>> rules;
};

// A rule without binaries is for `caller`. A scope never has a wildcard host or a tunnel.
Result<Proposal> read_proposal(std::string_view body, const std::string& caller);

}  // namespace postern::policy_local
