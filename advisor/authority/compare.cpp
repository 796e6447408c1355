#include "advisor/authority/compare.hpp"

#include <algorithm>
#include <stdexcept>

#include "policy/path_spelling.hpp"

namespace postern::authority {
namespace {

std::span<const Glob> globs_of(const Glob& glob) { return {&glob, 1}; }
std::span<const Glob> globs_of(const Matcher& matcher) { return matcher.any; }

// A part that is absent fits everything.
template <class Part>
bool part_within(const std::optional<Part>& inner, Separator inner_separator,
                 const std::optional<Part>& outer, Separator outer_separator) {
  if (!outer) return true;
  return inner &&
         is_within({globs_of(*inner), inner_separator}, {globs_of(*outer), outer_separator});
}

bool named_within(const std::vector<NamedMatcher>& inner, Separator inner_separator,
                  const std::vector<NamedMatcher>& outer, Separator outer_separator) {
  return std::ranges::all_of(outer, [&](const NamedMatcher& wanted) {
    return std::ranges::any_of(inner, [&](const NamedMatcher& given) {
      return given.name == wanted.name &&
             is_within({given.matcher.any, inner_separator}, {wanted.matcher.any, outer_separator});
    });
  });
}

bool binary_within(const Binary& inner, const Binary& outer) {
  if (!outer.sha256.empty() && inner.sha256 != outer.sha256) return false;
  if (inner.path == outer.path) return true;
  // Only `/**` fits a caller that is unknown.
  if (!outer.glob || inner.path == "/**") return false;
  if (!inner.glob) return outer.glob->matches(inner.path);
  return is_within(Pattern::of(*inner.glob, Separator::slash),
                   Pattern::of(*outer.glob, Separator::slash));
}

std::string_view literal_end(std::string_view host) {
  return host.substr(host.find_last_of("*?]}") + 1);
}

// A rule for a method of MCP's that a later revision replaced is about its successor too.
bool has_other_names(const Glob& method) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"initialize", "server/discover",
                                              "resources/subscribe", "subscriptions/listen"},
      [&](std::string_view name) { return method.matches(name); });
}

template <class Part>
bool parts_may_meet(const std::optional<Part>& a, SidedRule of_a, const std::optional<Part>& b,
                    SidedRule of_b) {
  return !a || !b ||
         !is_empty({{{globs_of(*a), of_a.separator()}, {globs_of(*b), of_b.separator()}}, {}});
}

}  // namespace

Pattern Globs::of(std::string_view pattern, Separator separator) {
  std::pair key(std::string(pattern), separator);
  auto place = compiled_.find(key);
  if (place == compiled_.end()) {
    auto glob = Glob::compile(pattern, separator);
    if (!glob) throw std::runtime_error("a pattern cannot be compared: " + glob.error());
    place = compiled_.emplace(std::move(key), std::move(*glob)).first;
  }
  return Pattern::of(place->second, separator);
}

Pattern Globs::covered_by(const Endpoint& endpoint) {
  return of(has_every_path(endpoint) ? "/**" : endpoint.path.pattern(), Separator::slash);
}

Pattern Globs::denied_by(const Endpoint& endpoint) {
  Pattern folded = of(fold_case(covered_by(endpoint).any.front()).pattern(), Separator::slash);
  folded.is_folded = true;
  return folded;
}

TextSet all_paths() {
  static const Glob rooted = *Glob::compile("/*", Separator::none);
  static const Glob odd = *Glob::compile("{*//*,*/.,*/..,*/./*,*/../*}", Separator::none);
  return {{Pattern::of(rooted, Separator::none)}, {Pattern::of(odd, Separator::none)}};
}

bool has_every_path(const Endpoint& endpoint) {
  const std::string_view path = endpoint.path.pattern();
  return path.empty() || path == "**" || path == "/**";
}

bool has_exact_host(const Endpoint& endpoint) {
  return !endpoint.host.empty() && !endpoint.host_glob;
}

bool host_within(const Endpoint& inner, const Endpoint& outer) {
  if (outer.host.empty() || inner.host == outer.host) return true;
  if (inner.host.empty() || !outer.host_glob) return false;
  if (!inner.host_glob) return outer.fits_host(inner.host);
  return is_within(Pattern::of(*inner.host_glob, Separator::dot),
                   Pattern::of(*outer.host_glob, Separator::dot));
}

bool binaries_within(const Entry& inner, const Entry& outer) {
  return &inner == &outer || std::ranges::all_of(inner.binaries, [&](const Binary& one) {
    return std::ranges::any_of(outer.binaries,
                               [&](const Binary& other) { return binary_within(one, other); });
  });
}

bool applies_wherever(const Endpoint& inner, std::uint16_t port, const Endpoint& outer,
                      bool ignores_binaries) {
  return outer.fits_port(port) && host_within(inner, outer) &&
         (ignores_binaries || binaries_within(*inner.entry, *outer.entry));
}

bool hosts_may_meet(const Endpoint& a, const Endpoint& b) {
  if (a.host.empty() || b.host.empty() || a.host == b.host) return true;
  const auto a_end = literal_end(a.host);
  const auto b_end = literal_end(b.host);
  if (!a_end.ends_with(b_end) && !b_end.ends_with(a_end)) return false;
  if (a.host_glob && b.host_glob) return a.host_glob->intersects(*b.host_glob);
  return a.host_glob ? a.fits_host(b.host) : b.fits_host(a.host);
}

Endpoints sharing_a_host(const Policy& policy, const Endpoint& endpoint) {
  if (has_exact_host(endpoint)) return policy.index().find(endpoint.host);
  Endpoints found;
  for (const Entry& entry : policy.entries()) {
    for (const Endpoint& other : entry.endpoints) {
      if (hosts_may_meet(endpoint, other)) found.push_back(&other);
    }
  }
  return found;
}

std::optional<Pattern> SidedRule::path() const {
  if (rule == nullptr || !rule->http || !rule->http->path) return std::nullopt;
  const HttpRule& http = *rule->http;
  if (http.folded_path) return Pattern{{&*http.folded_path, 1}, Separator::slash, true};
  return Pattern::of(*http.path, Separator::slash);
}

bool rule_within(SidedRule inner, SidedRule outer) {
  const Rule& a = *inner.rule;
  const Rule& b = *outer.rule;
  if (!b.why_dead.empty() || !a.why_dead.empty()) return !b.why_dead.empty();
  const Separator x = inner.separator();
  const Separator y = outer.separator();
  constexpr Separator none = Separator::none;
  if (!named_within(a.arguments, none, b.arguments, none)) return false;
  if (a.http && b.http)
    return fits_method(*b.http, a.http->method) && named_within(a.http->query, x, b.http->query, y);
  if (a.graphql && b.graphql) {
    const GraphqlRule& p = *a.graphql;
    const GraphqlRule& q = *b.graphql;
    return (q.type == OperationType::any || p.type == q.type) &&
           part_within(p.name, x, q.name, y) && part_within(p.fields, x, q.fields, y) &&
           part_within(p.nested_fields, x, q.nested_fields, y);
  }
  if (!a.rpc || !b.rpc) return false;
  const RpcRule& p = *a.rpc;
  const RpcRule& q = *b.rpc;
  return part_within(p.method, x, q.method, y) && part_within(p.tool, x, q.tool, y) &&
         part_within(p.prompt, x, q.prompt, y) && part_within(p.uri, none, q.uri, none);
}

bool rules_may_meet(SidedRule a, SidedRule b) {
  const Rule& p = *a.rule;
  const Rule& q = *b.rule;
  if (!p.why_dead.empty() || !q.why_dead.empty()) return true;
  if (p.http && q.http)
    return fits_method(*p.http, q.http->method) || fits_method(*q.http, p.http->method);
  if (p.graphql && q.graphql) {
    const OperationType x = p.graphql->type;
    const OperationType y = q.graphql->type;
    return (x == y || x == OperationType::any || y == OperationType::any) &&
           parts_may_meet(p.graphql->name, a, q.graphql->name, b) &&
           parts_may_meet(p.graphql->fields, a, q.graphql->fields, b);
  }
  if (p.rpc && q.rpc) {
    const auto& x = p.rpc->method;
    const auto& y = q.rpc->method;
    return (parts_may_meet(x, a, y, b) || (has_other_names(*x) && has_other_names(*y))) &&
           parts_may_meet(p.rpc->tool, a, q.rpc->tool, b) &&
           parts_may_meet(p.rpc->prompt, a, q.rpc->prompt, b);
  }
  // A call travels in an HTTP request, and a deny rule for that stops it.
  if (p.http || q.http) return (p.http ? b : a).side == Side::allow;
  return false;
}

bool matcher_within(const Matcher& inner, const Matcher& outer, Separator separator) {
  return inner.any.empty() || is_within({inner.any, separator}, {outer.any, separator});
}

bool is_specific(const Rule& rule) {
  return rule.rpc &&
         (rule.rpc->tool || rule.rpc->prompt || rule.rpc->uri || !rule.arguments.empty());
}

}  // namespace postern::authority
