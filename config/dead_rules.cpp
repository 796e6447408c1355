#include "config/dead_rules.hpp"

#include <array>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/dead_patterns.hpp"
#include "policy/methods.hpp"

namespace postern {
namespace {

constexpr std::string_view text_method = "WEBSOCKET_TEXT";

// What a client may send, in any revision.
constexpr auto mcp_methods = std::to_array<std::string_view>({"initialize",
                                                              "ping",
                                                              "server/discover",
                                                              "subscriptions/listen",
                                                              "tools/list",
                                                              "tools/call",
                                                              "resources/list",
                                                              "resources/templates/list",
                                                              "resources/read",
                                                              "resources/subscribe",
                                                              "resources/unsubscribe",
                                                              "prompts/list",
                                                              "prompts/get",
                                                              "logging/setLevel",
                                                              "completion/complete",
                                                              "tasks/get",
                                                              "tasks/result",
                                                              "tasks/cancel",
                                                              "tasks/list",
                                                              "tasks/update",
                                                              "notifications/initialized",
                                                              "notifications/cancelled",
                                                              "notifications/progress",
                                                              "notifications/roots/list_changed",
                                                              "notifications/tasks/status"});

std::string flaw_text(std::string_view why) {
  return fmt::format("this deny rule never matches, so a server refuses all on its endpoint: {}",
                     why);
}

WhyDead why_no_host(const Endpoint& endpoint) {
  if (is_alnum_or(endpoint.host, "-._*?[]{},!^") || IpAddress::parse(endpoint.host))
    return std::nullopt;
  return "no host fits its endpoint";
}

WhyDead why_no_http_method(const std::string& method, const Endpoint& endpoint) {
  const auto names_it = [&](const Rule& rule) { return rule.http && rule.http->method == method; };
  if (method == "*" || method == text_method || is_known_method(method)) return std::nullopt;
  if (method == "WEBSOCKET_BINARY") return "the rules for WEBSOCKET_TEXT judge binary messages too";
  if (!is_alnum_or(method, "-_"))
    return fmt::format("'{:.60}' is not one method{}", method,
                       did_you_mean(method, known_methods()));
  if (std::ranges::any_of(endpoint.allow, names_it)) return std::nullopt;
  return fmt::format("'{:.60}' is no known method, and no allow rule names it{}", method,
                     did_you_mean(method, known_methods()));
}

WhyDead why_no_path_here(const Glob& folded, const Endpoint& endpoint) {
  if (auto why = why_no_path(folded, true)) return why;
  const auto covered = Glob::compile(fold_case(endpoint.path.pattern()), Separator::slash);
  // An encoded slash is also read as a plain one, so either pattern may take in more than it seems.
  if (endpoint.path.pattern().empty() || !covered || contains(covered->pattern(), "%2f") ||
      share_a_path(folded, *covered))
    return std::nullopt;
  return fmt::format(
      "it lies outside the endpoint's path, {:.100}; a rule's path is written in full",
      endpoint.path.pattern());
}

// A server may add methods of its own, so only those are dead that were meant as something else.
WhyDead why_no_mcp_method(const Glob& glob, const Endpoint& endpoint) {
  const std::string& method = glob.pattern();
  const auto names_it = [&](const Rule& rule) {
    return rule.rpc && rule.rpc->method && rule.rpc->method->pattern() == method;
  };
  if (std::ranges::any_of(mcp_methods, [&](auto known) { return glob.matches(known); }) ||
      std::ranges::any_of(endpoint.allow, names_it))
    return std::nullopt;
  if (is_known_method(method)) return "an mcp rule's method is MCP's, as in tools/call, not HTTP's";
  if (list_has("sampling/createMessage,elicitation/create,roots/list", method))
    return "only the server sends this method, and rules judge the client's";
  const auto is_near = [&](std::string_view known) {
    return method.size() < 64 && edit_distance(method, known) <= (known.size() > 4 ? 2U : 0U);
  };
  if (!method.starts_with("tools/") && std::ranges::none_of(mcp_methods, is_near))
    return std::nullopt;
  return fmt::format("MCP has no method '{:.60}'{}", method, did_you_mean(method, mcp_methods));
}

WhyDead why_no_parameter(std::string_view name) {
  if (name != "*" && !name.starts_with('?') && !contains(name, ", ") && !contains(name, "="))
    return std::nullopt;
  return "a key of 'query' is the exact name of one parameter";
}

WhyDead why_no_argument(std::string_view path, bool is_graphql) {
  const auto steps = split(path, '.');
  const auto is_no_key = [](std::string_view step) {
    const auto index = cut(cut(step, '[').second, ']').first;
    return step.empty() || step == "$" || contains(step, "*") || contains(step, ", ") ||
           parse_unsigned(index).has_value();
  };
  if (!path.empty() && std::ranges::none_of(steps, is_no_key) &&
      (!is_graphql || (is_alnum_or(steps.front(), "_") && !is_digit(path.front()))))
    return std::nullopt;
  return "a key of 'arguments' is one dotted path of exact names and indexes, as in items.0.id";
}

WhyDead why_no_nested_field(const Glob& glob) {
  static const Glob dotted = *Glob::compile("?*.?*", Separator::none);
  if (glob.intersects(dotted) && !contains(glob.pattern(), " ")) return std::nullopt;
  return "a nested field is one dotted path from its root field, as in viewer.login";
}

class Inspection {
 public:
  Inspection(const Field& item, const Endpoint& endpoint) : item_(item), endpoint_(endpoint) {}

  // Empty if the rule can match.
  std::string why_dead(const Rule& rule) {
    if (endpoint_.skip_tls) note(item_, "nothing is inspected under 'tls: skip'");
    if (endpoint_.has_dead_path) note(item_, "no request has its endpoint's path");
    note(item_, why_no_host(endpoint_));
    if (rule.http) inspect(*rule.http);
    if (rule.graphql) inspect(*rule.graphql);
    if (rule.rpc) inspect(*rule.rpc);
    for (const NamedMatcher& argument : rule.arguments)
      note(item_["arguments"][argument.name],
           why_no_argument(argument.name, rule.graphql.has_value()));
    return why_;
  }

 private:
  void note(const Field& field, const WhyDead& why) {
    if (!why || !why_.empty()) return;
    why_ = *why;
    field.flaw(flaw_text(why_));
  }

  // One dead glob among live ones leaves the rule alive.
  void note(const Field& field, const Matcher& matcher, WhyDead (*why_not)(const Glob&)) {
    const bool all = std::ranges::all_of(
        matcher.any, [&](const Glob& glob) { return why_not(glob).has_value(); });
    for (const Glob& glob : matcher.any) {
      const WhyDead why = why_not(glob);
      if (all) note(field, why);
      if (!all && why) field.warn(fmt::format("'{:.60}' never matches: {}", glob.pattern(), *why));
    }
  }

  void inspect(const HttpRule& rule) {
    if (!item_["method"] && !rule.path && rule.query.empty()) {
      for (const auto* key : {"operation_type", "operation_name", "fields", "nested_fields"}) {
        if (item_[key]) note(item_[key], "this needs 'protocol: graphql'");
      }
      if (item_["command"]) note(item_["command"], "SQL is not inspected");
    }
    note(item_["method"], why_no_http_method(rule.method, endpoint_));
    if (rule.folded_path) note(item_["path"], why_no_path_here(*rule.folded_path, endpoint_));
    for (const NamedMatcher& parameter : rule.query)
      note(item_["query"][parameter.name], why_no_parameter(parameter.name));
  }

  void inspect(const GraphqlRule& rule) {
    if (rule.name) note(item_["operation_name"], why_no_graphql_name(*rule.name));
    if (rule.fields) note(item_["fields"], *rule.fields, why_no_graphql_name);
    if (rule.nested_fields) note(item_["nested_fields"], *rule.nested_fields, why_no_nested_field);
  }

  void inspect(const RpcRule& rule) {
    if (rule.method) note(item_["method"], why_no_rpc_method(*rule.method));
    if (rule.method && endpoint_.protocol == Protocol::mcp)
      note(item_["method"], why_no_mcp_method(*rule.method, endpoint_));
    if (rule.tool && endpoint_.mcp.strict_tool_names)
      note(item_["params"]["name"] ? item_["params"]["name"] : item_["tool"], *rule.tool,
           why_no_tool);
    if (rule.prompt) note(item_["prompt"], *rule.prompt, why_no_prompt);
    if (rule.uri) note(item_["uri"], *rule.uri, why_no_uri);
  }

  const Field& item_;
  const Endpoint& endpoint_;
  std::string why_;
};

bool has_websocket_neighbour(const Endpoint& endpoint, const std::vector<Entry>& entries) {
  const auto is_neighbour = [&](const Endpoint& other) {
    const bool shares_host = endpoint.host_glob && other.host_glob
                                 ? endpoint.host_glob->intersects(*other.host_glob)
                                 : endpoint.fits_host(other.host) || other.fits_host(endpoint.host);
    return other.protocol == Protocol::websocket && shares_host &&
           std::ranges::any_of(other.ports, [&](auto port) { return endpoint.fits_port(port); });
  };
  return std::ranges::any_of(entries, [&](const Entry& entry) {
    return std::ranges::any_of(entry.endpoints, is_neighbour);
  });
}

}  // namespace

void mark_if_dead(const Field& item, const Endpoint& endpoint, Rule& rule) {
  rule.why_dead = Inspection(item, endpoint).why_dead(rule);
}

void mark_dead_message_rules(std::vector<Entry>& entries, Diagnostics& diagnostics) {
  for (Entry& entry : entries) {
    for (Endpoint& endpoint : entry.endpoints) {
      for (const Rule& rule : endpoint.ask) {
        if (rule.http && rule.http->method == text_method &&
            endpoint.protocol != Protocol::websocket && !has_websocket_neighbour(endpoint, entries))
          diagnostics.error(rule.source,
                            "messages are asked about only with 'protocol: websocket'");
      }
      for (Rule& rule : endpoint.deny) {
        if (!rule.http || rule.http->method != text_method || !rule.why_dead.empty() ||
            endpoint.protocol == Protocol::websocket || has_websocket_neighbour(endpoint, entries))
          continue;
        rule.why_dead = "messages are judged only with 'protocol: websocket'";
        diagnostics.flaw(rule.source, fmt::format("network_policies.{}: {}", entry.key,
                                                  flaw_text(rule.why_dead)));
      }
    }
  }
}

}  // namespace postern
