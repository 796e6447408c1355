// How the parts of policies relate. `within` is true only if that is sure, and `may_meet` is false
// only if that is.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "advisor/authority/pattern.hpp"
#include "policy/policy.hpp"
#include "policy/verdict.hpp"

namespace postern::authority {

using Endpoints = std::vector<const Endpoint*>;

// Compiles patterns that are known to be valid, and keeps them.
class Globs {
 public:
  Pattern of(std::string_view pattern, Separator separator);
  // The paths that the endpoint covers, and the same in every spelling.
  Pattern covered_by(const Endpoint& endpoint);
  Pattern denied_by(const Endpoint& endpoint);

 private:
  std::map<std::pair<std::string, Separator>, Glob> compiled_;
};

// Every canonical path.
TextSet all_paths();
bool has_every_path(const Endpoint& endpoint);

bool has_exact_host(const Endpoint& endpoint);
bool host_within(const Endpoint& inner, const Endpoint& outer);
bool binaries_within(const Entry& inner, const Entry& outer);
// Whether `outer` applies to each connection to this port that `inner` applies to.
bool applies_wherever(const Endpoint& inner, std::uint16_t port, const Endpoint& outer,
                      bool ignores_binaries);
bool hosts_may_meet(const Endpoint& a, const Endpoint& b);
// The endpoints that share a host with this one.
Endpoints sharing_a_host(const Policy& policy, const Endpoint& endpoint);

// A rule, with the side that says how its patterns are read.
struct SidedRule {
  const Rule* rule;
  Side side;

  Separator separator() const { return side == Side::deny ? Separator::none : Separator::dot; }
  std::optional<Pattern> path() const;
};

// These two leave out the path.
bool rule_within(SidedRule inner, SidedRule outer);
bool rules_may_meet(SidedRule a, SidedRule b);

bool matcher_within(const Matcher& inner, const Matcher& outer, Separator separator);
// Whether an MCP rule names tools, prompts, resources or arguments.
bool is_specific(const Rule& rule);

}  // namespace postern::authority
