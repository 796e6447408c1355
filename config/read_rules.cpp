#include "config/read_rules.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/dead_patterns.hpp"
#include "config/dead_rules.hpp"
#include "policy/verdict.hpp"

namespace postern {
namespace {

using Keys = std::initializer_list<std::string_view>;

constexpr std::array<std::string_view, 13> rule_keys{
    "method", "path",   "query",     "command", "operation_type", "operation_name", "fields",
    "tool",   "params", "arguments", "uri",     "prompt",         "nested_fields"};
const Keys http_keys{"method", "path", "query"};
const Keys graphql_keys{"operation_type", "operation_name", "fields", "nested_fields"};

// Generated files write `query: {}` for a key that they do not use.
bool is_set(const Field& field) { return field.is_map() ? !field.members().empty() : bool(field); }

bool has_any(const Field& rule, Keys keys) {
  return std::any_of(keys.begin(), keys.end(), [&](auto key) { return is_set(rule[key]); });
}

void forbid(const Field& rule, Keys keys, std::string_view why) {
  for (const auto key : keys) {
    if (const Field field = rule[key]; is_set(field)) field.error(why);
  }
}

bool is_glob(std::string_view text) {
  return text.find_first_of("*?[]{}") != std::string_view::npos;
}

// In a deny rule `*` crosses dots, so that `drop_*` catches `drop_db.main`.
Separator name_separator(Side side) {
  return side == Side::deny ? Separator::none : Separator::dot;
}

std::vector<NamedMatcher> read_named_matchers(const Field& field, Separator separator) {
  std::vector<NamedMatcher> matchers;
  for (const auto& member : field.members()) {
    matchers.push_back({std::string(member.key()), member.matcher(separator)});
  }
  return matchers;
}

std::optional<HttpRule> read_http_rule(const Field& field, Side side) {
  static const Keys usual{"*",     "GET",    "HEAD",    "POST",          "PUT",
                          "PATCH", "DELETE", "OPTIONS", "WEBSOCKET_TEXT"};
  HttpRule rule{.method = field["method"].text().value_or("*"),
                .path = field["path"].glob(Separator::slash),
                .query = read_named_matchers(field["query"], name_separator(side))};
  for (char& c : rule.method) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  if (side == Side::deny) {
    if (rule.path) rule.folded_path = fold_case(*rule.path);
    return rule;
  }
  if (std::find(usual.begin(), usual.end(), rule.method) == usual.end()) {
    field["method"].warn(
        fmt::format("'{}' is an unusual method, and is matched literally", rule.method));
  }
  if (rule.path) warn_of_dead_path(field["path"], *rule.path);
  if (field["method"] && field["path"]) return rule;
  field.warn("an allow rule without both 'method' and 'path' matches nothing");
  return std::nullopt;
}

GraphqlRule read_graphql_rule(const Field& field, Side side) {
  if (!field["operation_type"]) field["operation_type"].error("a GraphQL rule needs one");
  GraphqlRule rule{
      .type = read_operation_type(field["operation_type"]).value_or(OperationType::any),
      .name = field["operation_name"].glob(name_separator(side))};
  for (const auto& item : field["fields"].items()) {
    if (!rule.fields) rule.fields.emplace();
    if (!item) item.error("a field's glob cannot be empty");
    if (auto glob = item.glob(name_separator(side))) rule.fields->any.push_back(std::move(*glob));
  }
  for (const auto& item : field["nested_fields"].items()) {
    if (!rule.nested_fields) rule.nested_fields.emplace();
    if (auto glob = item.required_text() ? item.glob(name_separator(side)) : std::nullopt)
      rule.nested_fields->any.push_back(std::move(*glob));
  }
  return rule;
}

RpcRule read_json_rpc_rule(const Field& field) {
  const auto method = field["method"].required_text().value_or("*");
  if (method == "*") return {};
  if (is_glob(method)) field["method"].error("a json-rpc method is an exact name, or '*'");
  return {.method = Glob::literal(method)};
}

std::optional<Matcher> read_tool(const Field& rule, Side side, const McpOptions& options) {
  rule["params"].expect_keys({"name"});
  const Field field = rule["params"]["name"] ? rule["params"]["name"] : rule["tool"];
  if (!field) return std::nullopt;
  Matcher tool = field.matcher(name_separator(side));
  const auto has_wildcard = [](const Glob& glob) { return is_glob(glob.pattern()); };
  if (!options.strict_tool_names && std::any_of(tool.any.begin(), tool.any.end(), has_wildcard)) {
    field.error("a tool glob needs mcp.strict_tool_names");
  }
  return tool;
}

RpcRule read_mcp_rule(const Field& field, Side side, const McpOptions& options) {
  RpcRule rule{.method = field["method"].glob(name_separator(side)),
               .tool = read_tool(field, side, options)};
  if (field["uri"]) rule.uri = field["uri"].matcher(Separator::none);
  if (field["prompt"]) rule.prompt = field["prompt"].matcher(name_separator(side));
  const bool about_tools = rule.tool || is_set(field["arguments"]);

  if (!field["method"]) {
    if (!options.allow_all_methods) {
      field["method"].error("an mcp rule needs one, unless mcp.allow_all_known_mcp_methods is on");
    }
    if (about_tools) rule.method = Glob::literal("tools/call");
    if (rule.prompt && !about_tools) rule.method = Glob::literal("prompts/get");
  }
  const std::string method = rule.method ? rule.method->pattern() : "";
  if (is_glob(method) && !method.starts_with("tools/")) {
    field["method"].error("an mcp method may be a glob only if it starts with 'tools/'");
  }
  if (method != "tools/call")
    forbid(field, {"tool", "params", "arguments"}, "this needs 'method: tools/call'");
  if (method != "prompts/get") forbid(field, {"prompt"}, "this needs 'method: prompts/get'");
  if (!method.empty() && method != "resources/read" && method != "resources/subscribe" &&
      method != "subscriptions/listen") {
    forbid(field, {"uri"},
           "this needs the method resources/read, resources/subscribe or subscriptions/listen");
  }
  return rule;
}

std::string summarise(const Field& field) {
  std::vector<std::string> parts;
  const auto patterns = [](const Field& value) {
    std::vector<std::string> texts;
    for (const auto& item : (value.is_map() ? value["any"] : value).one_or_more())
      texts.push_back(item.text().value_or(""));
    return join(texts, "|");
  };
  for (const auto& member : field.members()) {
    const auto key = member.key();
    if (key == "query" || key == "arguments" || key == "params") {
      for (const auto& named : member.members())
        parts.push_back(fmt::format("{}={}", named.key(), patterns(named)));
    } else {
      const bool speaks_for_itself = key == "method" || key == "path" || key == "operation_type";
      parts.push_back((speaks_for_itself ? "" : fmt::format("{}=", key)) + patterns(member));
    }
  }
  return parts.empty() ? "anything" : join(parts, " ");
}

Rule read_rule(const Field& field, Side side, const Endpoint& endpoint) {
  const auto errors = field.error_count();
  field.expect_keys(rule_keys);
  const Protocol protocol = endpoint.protocol;
  Rule rule{.source = field.source()};
  if (protocol != Protocol::mcp)
    forbid(field, {"tool", "params", "uri", "prompt"}, "this needs 'protocol: mcp'");
  if (field["command"]) field["command"].warn("SQL is not inspected, so this is ignored");

  const bool is_graphql = protocol == Protocol::graphql ||
                          (protocol == Protocol::websocket && has_any(field, graphql_keys));
  if (is_graphql) {
    rule.graphql = read_graphql_rule(field, side);
    if (has_any(field, http_keys) && protocol == Protocol::graphql) {
      field.warn("a GraphQL rule ignores 'method', 'path' and 'query'; give the endpoint a 'path'");
    } else {
      forbid(field, http_keys, "this cannot stand in one rule with GraphQL keys");
    }
  } else if (protocol == Protocol::mcp || protocol == Protocol::json_rpc) {
    forbid(field, {"path", "query"}, "an RPC rule has none; give the endpoint a 'path'");
    rule.rpc = protocol == Protocol::mcp ? read_mcp_rule(field, side, endpoint.mcp)
                                         : read_json_rpc_rule(field);
  } else {
    forbid(field, {"arguments"}, "this needs the protocol graphql, mcp or json-rpc");
    rule.http = read_http_rule(field, side);
  }
  if (!is_graphql && has_any(field, graphql_keys))
    field.warn("its GraphQL keys are ignored without 'protocol: graphql'");
  rule.arguments = read_named_matchers(field["arguments"], Separator::none);
  if (field.error_count() != errors) return rule;
  rule.summary = summarise(field);
  if (side == Side::deny) mark_if_dead(field, endpoint, rule);
  return rule;
}

// `refs` asks about pushes. It is kept as the rule's one argument.
Rule read_ask_rule(const Field& field, const Endpoint& endpoint) {
  if (!field.is_map() || !field["refs"]) return read_rule(field, Side::deny, endpoint);
  field.expect_keys({"refs"});
  if (endpoint.protocol != Protocol::rest) field["refs"].error("this needs 'protocol: rest'");
  Matcher refs;
  for (const auto& item : field["refs"].one_or_more()) {
    auto glob = item.required_text() ? item.glob(Separator::slash) : std::nullopt;
    if (!glob) continue;
    if (glob->pattern().find_first_of("*{") != 0 && !glob->pattern().starts_with("refs/"))
      item.error("this never matches: a ref is written in full, as in refs/heads/main");
    refs.any.push_back(std::move(*glob));
  }
  return {.source = field.source(),
          .summary = summarise(field),
          .arguments = {{"refs", std::move(refs)}}};
}

// A rule for some tools would be pointless beside one that already allows, or denies, them all.
void check_tool_rules(const Field& field, const Endpoint& endpoint) {
  const auto names_tools = [](const Rule& rule) { return rule.rpc && rule.rpc->tool; };
  if (std::none_of(endpoint.allow.begin(), endpoint.allow.end(), names_tools)) return;
  for (const auto* rules : {&endpoint.allow, &endpoint.deny}) {
    for (const Rule& rule : *rules) {
      if (!rule.rpc || rule.rpc->tool || rule.rpc->uri || !rule.arguments.empty()) continue;
      if (rule.rpc->method && !rule.rpc->method->matches("tools/call")) continue;
      field["rules"].error(
          fmt::format("some allow single tools, but the method on line {} covers every tools/call",
                      rule.source.line));
    }
  }
}

void check_websocket_rules(const Field& field, Endpoint& endpoint) {
  const auto is_graphql = [](const Rule& rule) { return rule.graphql.has_value(); };
  endpoint.graphql.over_websocket =
      endpoint.graphql.allow_registered || !endpoint.graphql.registry.empty() ||
      std::any_of(endpoint.allow.begin(), endpoint.allow.end(), is_graphql) ||
      std::any_of(endpoint.deny.begin(), endpoint.deny.end(), is_graphql) ||
      std::any_of(endpoint.ask.begin(), endpoint.ask.end(), is_graphql);
  const auto allows_text = [](const Rule& rule) {
    return rule.http && rule.http->method == "WEBSOCKET_TEXT";
  };
  if (endpoint.graphql.over_websocket &&
      std::any_of(endpoint.allow.begin(), endpoint.allow.end(), allows_text)) {
    field["rules"].error(
        "the method WEBSOCKET_TEXT cannot be allowed where messages are judged as GraphQL");
  }
}

}  // namespace

bool warn_of_dead_path(const Field& field, const Glob& glob) {
  const WhyDead why = why_no_path(glob, false);
  if (why) field.warn("this never matches: " + *why);
  return why.has_value();
}

std::optional<Access> read_access(const Field& field) {
  return field.keyword<Access>({{"read-only", Access::read_only},
                                {"read-write", Access::read_write},
                                {"full", Access::full}});
}

std::optional<OperationType> read_operation_type(const Field& field) {
  using enum OperationType;
  return field.keyword<OperationType>(
      {{"query", query}, {"mutation", mutation}, {"subscription", subscription}, {"*", any}});
}

void add_preset(Access access, const Source& source, Endpoint& endpoint) {
  static constexpr std::array names{"access: read-only", "access: read-write", "access: full"};
  const Rule preset{.source = source, .summary = names.at(static_cast<std::size_t>(access))};
  const bool writes = access != Access::read_only;
  const auto allow_methods = [&](Keys methods) {
    for (const auto method : methods) {
      endpoint.allow.emplace_back(preset).http = {
          .method = std::string(method),
          .fits_upgrade = writes || endpoint.protocol == Protocol::websocket};
    }
  };
  const auto allow_type = [&](OperationType type) {
    endpoint.allow.emplace_back(preset).graphql = {.type = type};
  };

  if (endpoint.protocol == Protocol::graphql) {
    allow_type(access == Access::full ? OperationType::any : OperationType::query);
    if (access == Access::read_write) allow_type(OperationType::mutation);
  } else if (access == Access::full) {
    allow_methods({"*"});
  } else if (endpoint.protocol == Protocol::websocket) {
    allow_methods({"GET"});
    if (writes) allow_methods({"WEBSOCKET_TEXT"});
  } else {
    allow_methods({"GET", "OPTIONS"});
    if (writes) allow_methods({"POST", "PUT", "PATCH"});
  }
}

void read_rules(const Field& field, Endpoint& endpoint) {
  bool says_something = endpoint.mcp.allow_all_methods;  // There an empty rule is every method.
  for (const auto& item : field["rules"].items()) {
    if (!item["allow"]) {
      item.error("each item of 'rules' is {allow: {...}}; what to refuse goes under 'deny_rules'");
      says_something = true;
      continue;
    }
    item.expect_keys({"allow"});
    says_something |= std::any_of(rule_keys.begin(), rule_keys.end(),
                                  [&](auto key) { return is_set(item["allow"][key]); });
    endpoint.allow.push_back(read_rule(item["allow"], Side::allow, endpoint));
  }
  if (!endpoint.allow.empty() && !says_something) field["rules"].error("every allow rule is empty");
  for (const auto& item : field["deny_rules"].items()) {
    if (!item) item.error("this deny rule is blank");
    if (item["deny"]) {
      item["deny"].error("an item of 'deny_rules' is the rule itself, as in {method: POST}");
      continue;
    }
    endpoint.deny.push_back(read_rule(item, Side::deny, endpoint));
  }
  for (const auto& item : field["ask_rules"].items()) {
    if (!item) item.error("this ask rule is blank");
    if (item["ask"]) {
      item["ask"].error("an item of 'ask_rules' is the rule itself, as in {method: POST}");
      continue;
    }
    endpoint.ask.push_back(read_ask_rule(item, endpoint));
    if (!endpoint.ask.back().why_dead.empty()) item.error("an ask rule must be able to match");
  }
  if (endpoint.protocol == Protocol::mcp) check_tool_rules(field, endpoint);
  if (endpoint.protocol == Protocol::websocket) check_websocket_rules(field, endpoint);
}

}  // namespace postern
