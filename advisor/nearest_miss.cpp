#include "advisor/nearest_miss.hpp"

#include <array>

#include <fmt/format.h>

#include "base/text.hpp"

namespace postern {
namespace {

class Nearest {
 public:
  void offer(std::size_t distance, std::string text) {
    if (text_ && distance >= distance_) return;
    distance_ = distance;
    text_ = std::move(text);
  }
  void offer(const Rule& rule, std::size_t distance, std::string_view why) {
    offer(distance, fmt::format("{}, at {}: {}", rule.summary, location_of(rule.source), why));
  }
  std::optional<std::string> text() const { return text_; }

 private:
  std::size_t distance_ = 0;
  std::optional<std::string> text_;
};

std::optional<std::string> nearest_host(const Policy& policy, const Authority& authority) {
  Nearest nearest;
  for (const Entry& entry : policy.entries()) {
    for (const Endpoint& endpoint : entry.endpoints) {
      const bool fits = endpoint.fits_host(authority.host);
      nearest.offer(fits ? 0 : edit_distance(endpoint.host, authority.host),
                    fmt::format("{} on port {}, at {}: the {} differs",
                                endpoint.host.empty() ? "any host" : endpoint.host,
                                fmt::join(endpoint.ports, ", "), location_of(endpoint.source),
                                fits ? "port" : "host"));
    }
  }
  return nearest.text();
}

std::optional<std::string> nearest_binary(const Policy& policy, const Authority& authority,
                                          const Caller& caller) {
  Nearest nearest;
  for (const Endpoint* endpoint : policy.index().find(authority.host)) {
    if (!endpoint->fits_port(authority.port)) continue;
    const Entry& entry = *endpoint->entry;
    const auto place = fmt::format("the entry {}, at {}", entry.key, location_of(entry.source));
    nearest.offer(SIZE_MAX, place + ", lists no binaries");
    for (const Binary& binary : entry.binaries) {
      nearest.offer(edit_distance(binary.path, caller.binary),
                    fmt::format("{}, lists {}", place, binary.path));
    }
  }
  return nearest.text();
}

// For a rule that fits the request's method, path and query.
std::string why_it_does_not_count(const Endpoint& endpoint, const HttpFacts& facts) {
  if (!endpoint.is_inspected())
    return "another endpoint of this host is inspected, so its own needs 'protocol: rest'";
  return endpoint.path.selects(facts.path) ? "it does not allow a WebSocket upgrade"
                                           : "its endpoint's path does not select the request";
}

void offer_http_rule(const Endpoint& endpoint, const Rule& rule, const HttpFacts& facts,
                     Nearest& nearest) {
  const HttpRule& http = *rule.http;
  // A wrong path is further off than a wrong method, and that is further off than a wrong query.
  std::size_t distance = 0;
  std::vector<std::string> differences;
  if (!fits_method(http, facts.method)) {
    distance += 1;
    differences.emplace_back("method");
  }
  if (http.path && !http.path->matches(facts.path)) {
    distance += 2 + edit_distance(http.path->pattern(), facts.path);
    differences.emplace_back("path");
  }
  if (!fits(HttpRule{.query = http.query}, facts, Side::allow)) differences.emplace_back("query");
  const auto why = differences.empty() ? why_it_does_not_count(endpoint, facts)
                                       : fmt::format("the {} differ{}", join(differences, " and "),
                                                     differences.size() == 1 ? "s" : "");
  nearest.offer(rule, distance, why);
}

// The call that a refusal is about: the item of the operation that its message starts with.
std::optional<std::string> refused_call(const StreamInfo& info) {
  for (const std::string_view item : split(info.operation, ',')) {
    auto call = percent_decode(trim(item));
    if (call && info.refusal()->message.starts_with(*call + " ")) return call;
  }
  return std::nullopt;
}

void offer_rpc_rule(const Rule& rule, const RpcRule& rpc, std::string_view call, Nearest& nearest) {
  constexpr std::size_t another_method = std::size_t{1} << 16;
  const auto [method, name] = cut(call, ' ');
  const auto& names = rpc.tool ? rpc.tool : rpc.prompt;
  if (rpc.method && !rpc.method->matches(method)) {
    nearest.offer(rule, another_method + edit_distance(rpc.method->pattern(), method),
                  "the method differs");
  } else if (names && !names->matches(name)) {
    for (const Glob& glob : names->any)
      nearest.offer(rule, 1 + edit_distance(glob.pattern(), name), "the name differs");
  } else if (rpc.uri) {
    nearest.offer(rule, 0, "the URI differs");
  } else {
    nearest.offer(rule, 0,
                  rule.arguments.empty() ? "it needs a call with an id" : "the arguments differ");
  }
}

// The message starts with the refused operation, as in "mutation Name {first second}".
void offer_graphql_rule(const Rule& rule, const GraphqlRule& graphql, std::string_view message,
                        Nearest& nearest) {
  constexpr std::array<std::string_view, 3> types{"query", "mutation", "subscription"};
  constexpr std::size_t another_type = std::size_t{1} << 16;
  const auto [head, fields] = cut(cut(message, '}').first, '{');
  const auto [type, name] = cut(head, ' ');
  if (type == "persisted") return;
  if (graphql.type != OperationType::any &&
      type != types.at(static_cast<std::size_t>(graphql.type)))
    return nearest.offer(rule, another_type, "the type differs");
  for (const auto field : split(fields, ' ')) {
    if (!graphql.fields || graphql.fields->matches(field)) continue;
    for (const Glob& glob : graphql.fields->any)
      nearest.offer(rule, 1 + edit_distance(glob.pattern(), field),
                    fmt::format("it does not list {}", field));
    return;
  }
  const bool fits_name = !graphql.name || graphql.name->matches(trim(name));
  if (!fits_name) return nearest.offer(rule, 1, "the name differs");
  // Otherwise this rule fits, and another endpoint has refused.
  if (!rule.arguments.empty()) nearest.offer(rule, 0, "the arguments differ");
}

// An upgrade, or a request that names another method, may be refused for that one.
std::string_view refused_method(const Probe& probe, const StreamInfo& info) {
  if (info.refusal()->message.starts_with("an upgrade ")) return "POST";
  if (iequals(probe.method, "WEBSOCKET_BINARY")) return "WEBSOCKET_TEXT";
  const std::string_view operation = info.operation;
  const auto at = operation.find("(as ");
  if (at == std::string_view::npos) return probe.method;
  return cut(operation.substr(at + 4), ')').first;
}

std::optional<std::string> nearest_rule(const Probe& probe, const Explanation& outcome) {
  constexpr std::size_t far = std::size_t{1} << 20;
  const HttpFacts facts{refused_method(probe, outcome.info), outcome.target.path,
                        outcome.target.query};
  const std::string& operation = outcome.info.operation;
  const auto call = refused_call(outcome.info);
  // A push that the rules refuse is refused for its path, not its refs.
  const bool is_about_path =
      operation.empty() || operation.starts_with('(') ||
      outcome.info.refusal()->message.starts_with(fmt::format("{} /", probe.method));
  Nearest nearest;
  for (const Endpoint* endpoint : outcome.endpoints) {
    if (!endpoint->path.covers(facts.path)) {
      nearest.offer(far + edit_distance(endpoint->path.pattern(), facts.path),
                    fmt::format("the endpoint at {} covers only {}", location_of(endpoint->source),
                                endpoint->path.pattern()));
      continue;
    }
    for (const Rule& rule : endpoint->allow) {
      if (is_about_path && rule.http) {
        offer_http_rule(*endpoint, rule, facts, nearest);
      } else if (call && rule.rpc) {
        offer_rpc_rule(rule, *rule.rpc, *call, nearest);
      } else if (!operation.empty() && rule.graphql) {
        offer_graphql_rule(rule, *rule.graphql, outcome.info.refusal()->message, nearest);
      }
    }
  }
  return nearest.text();
}

}  // namespace

std::optional<std::string> nearest_miss(const Policy& policy, const Probe& probe,
                                        const Explanation& outcome) {
  if (!outcome.info.refusal() || !outcome.authority) return std::nullopt;
  switch (outcome.info.refusal()->reason) {
    case Reason::host_not_allowed: return nearest_host(policy, *outcome.authority);
    case Reason::binary_not_allowed:
      return nearest_binary(policy, *outcome.authority, probe.caller);
    case Reason::no_rule_matched: return nearest_rule(probe, outcome);
    default: return std::nullopt;
  }
}

}  // namespace postern
