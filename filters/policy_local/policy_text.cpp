#include "filters/policy_local/policy_text.hpp"

#include <array>
#include <vector>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/yaml_edit.hpp"

namespace postern::policy_local {
namespace {

std::string list_text(const Matcher& matcher) {
  std::vector<std::string> items;
  for (const Glob& glob : matcher.any) items.push_back(yaml_scalar(glob.pattern()));
  return "[" + join(items, ", ") + "]";
}

std::string matcher_text(const Matcher& matcher) {
  return matcher.any.size() == 1 ? yaml_scalar(matcher.any.front().pattern())
                                 : fmt::format("{{any: {}}}", list_text(matcher));
}

// A mapping in flow style.
class FlowMap {
 public:
  void add(std::string_view key, std::string_view value) {
    members_.push_back(fmt::format("{}: {}", key, value));
  }
  void add_glob(std::string_view key, const std::optional<Glob>& glob) {
    if (glob) add(key, yaml_scalar(glob->pattern()));
  }
  void add_matcher(std::string_view key, const std::optional<Matcher>& matcher) {
    if (matcher) add(key, matcher_text(*matcher));
  }
  void add_named(std::string_view key, const std::vector<NamedMatcher>& matchers) {
    FlowMap inner;
    for (const auto& [name, matcher] : matchers)
      inner.add(yaml_scalar(name), matcher_text(matcher));
    if (!matchers.empty()) add(key, inner.text());
  }
  std::string text() const { return "{" + join(members_, ", ") + "}"; }

 private:
  std::vector<std::string> members_;
};

std::string rule_text(const Rule& rule) {
  FlowMap map;
  if (rule.http) {
    map.add("method", yaml_scalar(rule.http->method));
    map.add("path", yaml_scalar(rule.http->path ? rule.http->path->pattern() : "/**"));
    map.add_named("query", rule.http->query);
  } else if (rule.graphql) {
    constexpr std::array types{"query", "mutation", "subscription", "\"*\""};
    map.add("operation_type", types.at(static_cast<std::size_t>(rule.graphql->type)));
    map.add_glob("operation_name", rule.graphql->name);
    if (rule.graphql->fields) map.add("fields", list_text(*rule.graphql->fields));
    if (rule.graphql->nested_fields)
      map.add("nested_fields", list_text(*rule.graphql->nested_fields));
  } else if (rule.rpc) {
    map.add("method", yaml_scalar(rule.rpc->method ? rule.rpc->method->pattern() : "*"));
    map.add_matcher("tool", rule.rpc->tool);
    map.add_matcher("uri", rule.rpc->uri);
    map.add_matcher("prompt", rule.rpc->prompt);
  } else if (!rule.arguments.empty()) {
    map.add("refs", list_text(rule.arguments.front().matcher));
    return map.text();
  }
  map.add_named("arguments", rule.arguments);
  return map.text();
}

std::string endpoint_text(const Endpoint& endpoint) {
  std::vector<std::string> ports;
  for (const auto port : endpoint.ports) ports.push_back(std::to_string(port));
  std::string text = fmt::format("      - host: {}\n", yaml_scalar(endpoint.host));
  const auto add = [&](std::string_view line) { text += fmt::format("        {}\n", line); };
  add(ports.size() == 1 ? "port: " + ports.front() : "ports: [" + join(ports, ", ") + "]");
  if (!endpoint.path.pattern().empty()) add("path: " + yaml_scalar(endpoint.path.pattern()));
  if (endpoint.protocol != Protocol::none)
    add(fmt::format("protocol: {}", name_of(endpoint.protocol)));
  if (endpoint.skip_tls) add("tls: skip");
  if (endpoint.enforcement == Enforcement::audit) add("enforcement: audit");
  if (endpoint.allow_encoded_slash) add("allow_encoded_slash: true");
  if (endpoint.follow_redirects) add("follow_redirects: true");
  if (endpoint.mcp.allow_all_methods) add("mcp: {allow_all_known_mcp_methods: true}");
  if (const auto& push = endpoint.git_push) {
    add(fmt::format("git: {{push: {{refs: {}, delete: {}, own_branches: {}}}}}",
                    list_text(push->refs), push->allow_delete, push->own_branches));
  }
  if (!endpoint.allow.empty()) add("rules:");
  for (const Rule& rule : endpoint.allow) add("  - allow: " + rule_text(rule));
  if (!endpoint.deny.empty()) add("deny_rules:");
  for (const Rule& rule : endpoint.deny) add("  - " + rule_text(rule));
  if (!endpoint.ask.empty()) add("ask_rules:");
  for (const Rule& rule : endpoint.ask) add("  - " + rule_text(rule));
  return text;
}

}  // namespace

std::string policy_text(const Policy& policy) {
  std::string text =
      fmt::format("version: 1\nnetwork_policies:{}\n", policy.entries().empty() ? " {}" : "");
  for (const Entry& entry : policy.entries()) {
    text += fmt::format("  {}:\n    endpoints:{}\n", yaml_scalar(entry.key),
                        entry.endpoints.empty() ? " []" : "");
    for (const Endpoint& endpoint : entry.endpoints) text += endpoint_text(endpoint);
    std::vector<std::string> binaries;
    for (const Binary& binary : entry.binaries)
      binaries.push_back(fmt::format("{{path: {}}}", yaml_scalar(binary.path)));
    text += fmt::format("    binaries: [{}]\n", join(binaries, ", "));
  }
  return text;
}

}  // namespace postern::policy_local
