#include "advisor/useless_rules.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/verdict.hpp"

namespace postern {
namespace {

using Endpoints = std::vector<const Endpoint*>;

bool is_literal(std::string_view pattern) {
  return pattern.find_first_of("*?[{\\") == std::string_view::npos;
}

// A glob or a matcher that is absent fits everything.
bool may_meet(const std::optional<Glob>& a, const std::optional<Glob>& b) {
  return !a || !b || a->intersects(*b);
}

bool may_meet(const std::optional<Matcher>& a, const std::optional<Matcher>& b) {
  if (!a || !b) return true;
  return std::ranges::any_of(a->any, [&](const Glob& one) {
    return std::ranges::any_of(b->any, [&](const Glob& other) { return one.intersects(other); });
  });
}

bool is_within(const Glob& inner, const Glob& outer) {
  const std::string& pattern = outer.pattern();
  if (inner.pattern() == pattern || pattern == "**") return true;
  if (is_literal(inner.pattern())) return outer.matches(inner.pattern());
  if (!pattern.ends_with("/**")) return false;
  const std::string_view folder = std::string_view(pattern).substr(0, pattern.size() - 2);
  return is_literal(folder) && inner.pattern().starts_with(folder);
}

bool is_within(const std::optional<Glob>& inner, const std::optional<Glob>& outer) {
  return !outer || (inner ? is_within(*inner, *outer) : outer->pattern() == "/**");
}

bool is_within(const std::optional<Matcher>& inner, const std::optional<Matcher>& outer) {
  if (!outer || !inner) return !outer;
  return std::ranges::all_of(inner->any, [&](const Glob& one) {
    return std::ranges::any_of(outer->any,
                               [&](const Glob& other) { return is_within(one, other); });
  });
}

bool may_share_host(const Endpoint& a, const Endpoint& b) {
  if (a.host.empty() || b.host.empty()) return true;
  if (!a.host_glob) return b.fits_host(a.host);
  return b.host_glob ? a.host_glob->intersects(*b.host_glob) : a.fits_host(b.host);
}

Endpoints endpoints_for(const Endpoint& own, const Policy& ceiling) {
  Endpoints found;
  if (!own.host.empty() && !own.host_glob) {
    found = ceiling.index().find(own.host);
  } else {
    for (const Entry& entry : ceiling.entries()) {
      for (const Endpoint& endpoint : entry.endpoints) found.push_back(&endpoint);
    }
  }
  std::erase_if(found, [&](const Endpoint* other) {
    return other->entry->binaries.empty() || !may_share_host(own, *other) ||
           std::ranges::none_of(own.ports, [&](auto port) { return other->fits_port(port); });
  });
  return found;
}

bool may_meet(const Rule& own, const Rule& other) {
  if (own.http && other.http) {
    return (fits_method(*own.http, other.http->method) ||
            fits_method(*other.http, own.http->method) ||
            own.http->method.starts_with("WEBSOCKET")) &&
           may_meet(own.http->path, other.http->path);
  }
  if (own.rpc && other.rpc) {
    return may_meet(own.rpc->method, other.rpc->method) &&
           may_meet(own.rpc->tool, other.rpc->tool) && may_meet(own.rpc->prompt, other.rpc->prompt);
  }
  if (own.graphql && other.graphql) {
    const OperationType a = own.graphql->type;
    const OperationType b = other.graphql->type;
    return (a == b || a == OperationType::any || b == OperationType::any) &&
           may_meet(own.graphql->fields, other.graphql->fields);
  }
  return !(own.rpc && other.http) || fits_method(*other.http, "POST");
}

bool may_allow(const Endpoint& other, const Endpoint& own, const Rule& rule) {
  if (!other.is_inspected()) return true;
  if (!other.path.intersects(own.path)) return false;
  if (rule.http && rule.http->path) {
    const auto path = PathSelector::compile(rule.http->path->pattern(), false);
    if (path && !contains(path->pattern(), "{") && !other.path.intersects(*path)) return false;
  }
  return other.mcp.allow_all_methods ||
         std::ranges::any_of(other.allow, [&](const Rule& one) { return may_meet(rule, one); });
}

// Whether the deny rules of `other` hold for every caller, host and path of `own`.
bool reaches_all_of(const Endpoint& other, const Endpoint& own) {
  const bool has_hosts = other.host.empty() || other.host == own.host ||
                         (!own.host.empty() && !own.host_glob && other.fits_host(own.host));
  const std::string_view path = other.path.pattern();
  return has_hosts && (path.empty() || path == "/**" || path == own.path.pattern()) &&
         std::ranges::all_of(own.ports, [&](auto port) { return other.fits_port(port); }) &&
         std::ranges::any_of(other.entry->binaries, [](const Binary& binary) {
           return binary.path == "/**" && binary.sha256.empty();
         });
}

bool denies_all_of(const Rule& deny, const Rule& own) {
  if (!deny.arguments.empty()) return false;
  if (deny.http && own.http) {
    return deny.http->query.empty() && fits_method(*deny.http, own.http->method) &&
           is_within(own.http->path, deny.http->path);
  }
  if (deny.rpc && own.rpc) {
    return is_within(own.rpc->method, deny.rpc->method) && !deny.rpc->uri &&
           is_within(own.rpc->tool, deny.rpc->tool) && is_within(own.rpc->prompt, deny.rpc->prompt);
  }
  return deny.graphql && own.graphql && !deny.graphql->name && !deny.graphql->nested_fields &&
         (deny.graphql->type == OperationType::any || deny.graphql->type == own.graphql->type) &&
         is_within(own.graphql->fields, deny.graphql->fields);
}

std::optional<std::string> why_useless(const Rule& rule, const Endpoint& own,
                                       const Endpoints& above) {
  for (const Endpoint* other : above) {
    if (!reaches_all_of(*other, own)) continue;
    for (const Rule& deny : other->deny) {
      if (denies_all_of(deny, rule))
        return fmt::format("the rule at {} denies all of it", location_of(deny.source));
    }
  }
  if (std::ranges::any_of(above, [&](const Endpoint* one) { return may_allow(*one, own, rule); }))
    return std::nullopt;
  return fmt::format("the endpoint at {} allows none of it", location_of(above.front()->source));
}

void check_endpoint(const Endpoint& own, const Policy& ceiling, Diagnostics& diagnostics) {
  const auto warn = [&](const Source& source, std::string_view what, std::string_view why) {
    diagnostics.warn(source, fmt::format("network_policies.{}: the ceiling makes {} useless: {}",
                                         own.entry->key, what, why));
  };
  const Endpoints above = endpoints_for(own, ceiling);
  if (above.empty()) return warn(own.source, "this endpoint", "it lists no such host and port");
  if (own.is_opaque() && std::ranges::all_of(above, &Endpoint::is_inspected))
    return warn(own.source, "this endpoint", "it inspects what this would relay unread");
  // The rules that a preset stands for have one summary, and are judged together.
  for (auto first = own.allow.begin(); first != own.allow.end();) {
    const auto last = std::find_if(
        first, own.allow.end(), [&](const Rule& rule) { return rule.summary != first->summary; });
    const auto is_useless = [&](const Rule& rule) {
      return why_useless(rule, own, above).has_value();
    };
    if (std::all_of(first, last, is_useless)) {
      warn(first->source, fmt::format("'{}'", first->summary),
           why_useless(*first, own, above).value_or(""));
    }
    first = last;
  }
}

}  // namespace

void warn_of_useless_rules(const Snapshot& snapshot, Diagnostics& diagnostics) {
  std::set<std::pair<const Policy*, const Policy*>> checked;
  for (const Workload& workload : snapshot.workloads) {
    for (const auto& ceiling : workload.ceilings) {
      if (!checked.emplace(workload.policy.get(), ceiling.get()).second) continue;
      for (const Entry& entry : workload.policy->entries()) {
        for (const Endpoint& own : entry.endpoints) check_endpoint(own, *ceiling, diagnostics);
      }
    }
  }
}

}  // namespace postern
