// A policy taken apart into the smallest things that let requests through.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "advisor/authority/compare.hpp"
#include "config/snapshot.hpp"

namespace postern::authority {

struct Permit {
  enum class Form : std::uint8_t {
    rule,
    uninspected,  // Everything, unless a neighbour has the connection inspected.
    audited,      // Whatever can be parsed.
    learning,     // The same, to every host.
    mcp_methods,  // mcp.allow_all_known_mcp_methods.
    mcp_session,  // An MCP endpoint's streams and replies, which need no rule.
  };
  Form form = Form::rule;
  const Endpoint* endpoint = nullptr;
  const Rule* rule = nullptr;  // For that form only.

  bool is_whole() const { return form >= Form::uninspected && form <= Form::learning; }
  bool is_http() const { return rule != nullptr && rule->http; }
  SidedRule sided() const { return {rule, Side::allow}; }
  std::string summary() const;
  // Narrows `paths` to those that it is for.
  void restrict(TextSet& paths, Globs& globs) const;
};

std::vector<Permit> permits_of(const Endpoint& endpoint);
Permit learning_permit();

// The reads, or the writes, that a permit of the policy and one of each ceiling all let through.
struct Channel {
  std::vector<Permit> permits;  // The policy's comes first.
  bool writes = false;
  const Endpoint* place = nullptr;  // The one of their endpoints with the narrowest host.
  std::vector<std::uint16_t> ports;
  std::vector<std::string> methods;  // Enough to stand for all that it has.
  TaintSet tolerates;                // It stays open while the workload has no other.

  const Permit& own() const { return permits.front(); }
  TextSet paths(Globs& globs) const;
  // Whether each of them is an HTTP rule or takes everything.
  bool is_plain_http() const;
  bool is_inspected() const;
};

// None if the workload's first taints, an address rule or a ceiling leave nothing of it.
std::vector<Channel> channels_of(const Permit& permit, const Snapshot& snapshot,
                                 const Workload& workload, Globs& globs);

// Takes out those that the ceiling names, and that its entry does not tolerate.
void keep_tolerated(TaintSet& taints, const Policy& ceiling, const Entry& entry);
TaintSet united(TaintSet a, const TaintSet& b);

}  // namespace postern::authority
