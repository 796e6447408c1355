// `quiet`: traffic that is still refused and logged, but never summed up, asked about or suggested.
#pragma once

#include "policy/policy.hpp"

namespace postern {

// A part that is absent fits everything.
struct QuietRule {
  std::optional<Glob> host;
  std::optional<Glob> path;
  Matcher binary;  // The caller itself, not an ancestor.
};

// A refusal, in the words of its audit record.
struct RefusedRequest {
  std::string_view reason, binary, host, path, operation;
};

// To a git repository.
bool is_push(std::string_view path, std::string_view operation);

// Never for a deny rule, a push, `credential_misuse` or `tainted`.
bool is_quiet(const Policy& policy, const RefusedRequest& request);

}  // namespace postern
