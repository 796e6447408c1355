#include "config/read_inference.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/credential.hpp"
#include "config/inference.hpp"
#include "config/load_policy.hpp"
#include "config/read_credentials.hpp"
#include "config/read_route.hpp"
#include "config/taints.hpp"

namespace postern {
namespace {

// OpenShell keeps this route for its own use.
constexpr std::string_view hidden_route = "sandbox-system";

Endpoint endpoint_for(const Authority& place, const Source& source, std::size_t max_body_bytes) {
  return {.source = source,
          .host = place.host,
          .ports = place.port == 0 ? std::vector{default_port(true), default_port(false)}
                                   : std::vector{place.port},
          .protocol = Protocol::rest,
          .allow = {{.source = source, .summary = "inference.hosts", .http = HttpRule{}}},
          .allow_encoded_slash = true,
          .max_body_bytes = max_body_bytes};
}

std::shared_ptr<const Policy> read_gate(const Field& hosts, const Field& binaries,
                                        std::size_t max_body_bytes) {
  Entry entry{.source = hosts.source(), .key = "inference"};
  if (hosts.key().empty()) {
    entry.endpoints = {endpoint_for({std::string(inference_host)}, entry.source, max_body_bytes)};
  } else if (!hosts) {
    hosts.error("name at least one host, or remove the key for inference.local");
  }
  for (const auto& item : hosts.one_or_more()) {
    const auto text = item.required_text();
    if (const auto place = text ? Authority::parse(*text, 0) : std::nullopt) {
      entry.endpoints.push_back(endpoint_for(*place, item.source(), max_body_bytes));
    } else if (text) {
      item.error("expected a name such as api.openai.com, with no scheme, path or '*'");
    }
  }
  for (const auto& item : binaries.one_or_more()) entry.binaries.push_back(read_binary(item));
  if (binaries.key().empty()) {
    entry.binaries = {{"/**", *Glob::compile("/**", Separator::slash)}};
  } else if (!binaries) {
    binaries.warn("it lists no binaries, so it allows nobody; remove the key to allow all");
  }
  return std::make_shared<const Policy>(PolicyParts{.entries = {std::move(entry)}});
}

Matcher read_tools(const Field& field) {
  Matcher tools;
  for (const auto& item : field.one_or_more()) {
    const auto text = item.required_text();
    if (auto glob = text ? item.glob(lowercase(*text), Separator::none) : std::nullopt)
      tools.any.push_back(std::move(*glob));
  }
  return tools;
}

ToolRules read_tool_rules(const Field& field) {
  return {read_tools(field["allow_tools"]), read_tools(field["deny_tools"]),
          field["other_tools"].keyword<bool>({{"refuse", false}, {"remove", true}}).value_or(false),
          read_taints(field["tools_tolerate"])};
}

std::vector<Route> read_routes(const Field& field, Settings& settings) {
  std::vector<Route> routes;
  const Grants listed = grant_all(settings);
  for (const auto& item : field.items()) {
    if (item["name"].text() == hidden_route) continue;
    routes.push_back(read_route(item, listed, settings));
  }
  return routes;
}

InferenceSettings read_all_but_routes(const Field& field) {
  InferenceSettings inference{.tools = read_tool_rules(field),
                              .budget = read_budget(field["budget"])};
  inference.cooldown = field["cooldown"].duration().value_or(inference.cooldown);
  inference.max_body_bytes = field["max_body_bytes"].size().value_or(inference.max_body_bytes);
  inference.gate = read_gate(field["hosts"], field["binaries"], inference.max_body_bytes);
  return inference;
}

void load_routes_file(const std::string& path, Settings& settings, Diagnostics& diagnostics) {
  const auto document = read_yaml_file(path, diagnostics);
  if (!document) return;
  const Field root(*document, diagnostics);
  root.expect_keys({"routes"});
  auto inference =
      settings.inference ? *settings.inference : read_all_but_routes(root["inference"]);
  for (const Route& replaced : inference.routes) {
    if (replaced.key && !replaced.key->is_listed) std::erase(settings.credentials, replaced.key);
  }
  inference.routes = read_routes(root["routes"], settings);
  settings.inference = std::make_shared<const InferenceSettings>(std::move(inference));
  settings.fingerprints["routes of " + path] = root.fingerprint();
}

}  // namespace

std::optional<Budget> read_budget(const Field& field) {
  constexpr std::int64_t most = std::int64_t{1} << 53;
  field.expect_keys({"tokens", "calls", "per"});
  if (!field.is_map()) return std::nullopt;
  if (!field["tokens"] && !field["calls"]) field.error("it needs `tokens`, `calls` or both");
  if (!field["per"]) field.error("it needs `per`, the time after which it renews, such as 24h");
  Budget budget{.per = field["per"].duration().value_or(Duration{})};
  if (const auto tokens = field["tokens"].integer(1, most)) budget.tokens = *tokens;
  if (const auto calls = field["calls"].integer(1, most)) budget.calls = *calls;
  return budget;
}

void read_inference(const Field& field, Settings& settings) {
  field.expect_keys({"hosts", "binaries", "allow_tools", "deny_tools", "other_tools", "budget",
                     "cooldown", "max_body_bytes", "routes", "tools_tolerate"});
  InferenceSettings inference = read_all_but_routes(field);
  inference.routes = read_routes(field["routes"], settings);
  settings.inference = std::make_shared<const InferenceSettings>(std::move(inference));
}

void settle_routes(const Flags& flags, Settings& settings, Diagnostics& diagnostics) {
  if (const auto file = flags.find("--inference-routes"); file != flags.end())
    load_routes_file(file->second.back(), settings, diagnostics);
  std::vector<std::string_view> names;
  if (settings.inference) {
    for (const Route& route : settings.inference->routes) names.push_back(route.name);
    if (names.empty()) {
      diagnostics.warn(settings.inference->entry().source,
                       "there are no inference routes, so every model call is refused");
    }
  }
  for (const WorkloadSettings& workload : settings.workloads) {
    for (const auto& [name, source] : workload.routes) {
      if (std::ranges::find(names, name) != names.end()) continue;
      diagnostics.error(source, fmt::format("workloads.{}.routes: no route is named '{:.60}'{}",
                                            workload.name, name, did_you_mean(name, names)));
    }
  }
}

}  // namespace postern
