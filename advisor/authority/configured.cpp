#include "advisor/authority/configured.hpp"

#include <algorithm>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "advisor/authority/recipient.hpp"
#include "advisor/authority/witness.hpp"
#include "base/json/write.hpp"
#include "base/text.hpp"
#include "config/credential.hpp"
#include "config/inference.hpp"
#include "config/sandbox.hpp"
#include "config/taints.hpp"
#include "filters/ceiling/backend.hpp"
#include "policy/taint_set.hpp"

namespace postern::authority {
namespace {

// Empty if no prompt is sent by it.
std::string path_of(ModelApi api, const std::string& model) {
  switch (api) {
    case ModelApi::openai_chat_completions: return "/v1/chat/completions";
    case ModelApi::openai_completions: return "/v1/completions";
    case ModelApi::openai_responses: return "/v1/responses";
    case ModelApi::openai_embeddings: return "/v1/embeddings";
    case ModelApi::anthropic_messages: return "/v1/messages";
    case ModelApi::aws_bedrock_invoke: return fmt::format("/model/{}/invoke", model);
    case ModelApi::gemini_generate: return fmt::format("/v1beta/models/{}:generateContent", model);
    case ModelApi::model_discovery: return "";
  }
  __builtin_unreachable();
}

Probe call_to(const Route& route, ModelApi api, const Endpoint& front, const std::string& tool) {
  const std::string model =
      route.models ? example_name({{{route.models->any, Separator::none}}, {}}).value_or("x") : "x";
  const std::uint16_t port = front.ports.front();
  const bool secure = port != default_port(false);
  const std::string path = path_of(api, model);
  Probe probe{.caller = example_caller({front.entry}, 0),
              .url = (secure ? "https://" : "http://") +
                     Authority{front.host, port}.in_url(secure) +
                     (path.empty() ? "/v1/models/" + model : path)};
  if (path.empty()) return probe;
  boost::json::object body{{"model", model}};
  if (!tool.empty()) {
    const boost::json::object declared = api == ModelApi::gemini_generate
                                             ? boost::json::object{{tool, boost::json::object()}}
                                             : boost::json::object{{"type", tool}};
    body["tools"] = boost::json::array(1, declared);
  }
  probe.method = "POST";
  probe.headers.add("Content-Type", "application/json");
  probe.body = json::serialize(body);
  return probe;
}

std::optional<Witness> witness_of(const Route& route, bool is_prompt, const std::string& tool,
                                  const std::shared_ptr<const Snapshot>& snapshot,
                                  const Workload& workload) {
  Endpoints fronts;
  for (const Endpoint& front : snapshot->settings.inference->entry().endpoints)
    fronts.insert(front.host == route.backend.authority.host ? fronts.begin() : fronts.end(),
                  &front);
  for (const ModelApi api : route.apis) {
    if ((api == ModelApi::model_discovery) == is_prompt) continue;
    for (const Endpoint* front : fronts) {
      Probe probe = call_to(route, api, *front, tool);
      const auto outcome = decide_offline(snapshot, workload, probe);
      if (outcome && outcome->info.decision() != Decision::deny)
        return Witness{std::move(probe), outcome->info.decision()};
    }
  }
  return std::nullopt;
}

// The globs of `allow_tools` that `deny_tools` leaves something of, and a tool of one.
std::pair<std::vector<std::string>, std::string> provider_tools(const ToolRules& rules) {
  std::vector<std::string> globs;
  std::string example;
  for (const Glob& glob : rules.allow.any) {
    const TextSet left{{Pattern::of(glob, Separator::none)}, {{rules.deny.any, Separator::none}}};
    if (is_empty(left)) continue;
    globs.push_back(glob.pattern());
    if (!example.empty()) continue;
    const bool searches = glob.matches("web_search") && !rules.deny.matches("web_search");
    example = searches ? "web_search" : example_name(left).value_or("");
  }
  return {globs, example};
}

// Takes in each path at which any provider has this API.
std::string_view backend_paths(ModelApi api) {
  switch (api) {
    case ModelApi::openai_chat_completions: return "*/chat/completions*";
    case ModelApi::openai_completions: return "*/completions*";
    case ModelApi::openai_responses: return "*/responses*";
    case ModelApi::openai_embeddings: return "*/embeddings*";
    case ModelApi::anthropic_messages: return "{*/messages*,*/publishers/anthropic/*}";
    case ModelApi::aws_bedrock_invoke: return "*/model/*";
    case ModelApi::gemini_generate:
    case ModelApi::model_discovery: return "*/models*";
  }
  __builtin_unreachable();
}

// Whether a ceiling's endpoint may let a call through to a backend. Only prompts are posted.
bool may_carry(const Endpoint& endpoint, ModelApi api, bool is_prompt, Globs& globs) {
  const bool has_reads = api == ModelApi::model_discovery || api == ModelApi::openai_responses;
  if (is_prompt ? api == ModelApi::model_discovery : !has_reads) return false;
  if (!endpoint.is_inspected()) return true;
  const std::string_view method = is_prompt ? "POST" : "GET";
  TextSet paths{{globs.of(backend_paths(api), Separator::none)}, {}};
  for (const auto* rules : {&endpoint.deny, &endpoint.ask}) {
    for (const Rule& rule : *rules) {
      if (!rule.http || !rule.http->query.empty() || !fits_method(*rule.http, method)) continue;
      paths.none.push_back(
          SidedRule{&rule, Side::deny}.path().value_or(globs.of("*", Separator::none)));
    }
  }
  return std::ranges::any_of(permits_of(endpoint), [&](const Permit& permit) {
    if (!permit.is_http() || !fits_method(*permit.rule->http, method)) return false;
    TextSet allowed = paths;
    permit.restrict(allowed, globs);
    return !is_empty(allowed);
  });
}

// The taints under which a route takes prompts, or reads. Nothing if a ceiling allows it none.
std::optional<TaintSet> tolerated_by(const Route& route, bool is_prompt, const Workload& workload) {
  const Authority& backend = route.backend.authority;
  TaintSet taints = route.tolerates;
  if (is_on_loopback(backend)) return taints;
  Globs globs;
  for (const auto& ceiling : workload.ceilings) {
    std::optional<TaintSet> under;
    for (const Endpoint* endpoint : ceiling->index().find(backend.host)) {
      const auto carries = [&](ModelApi api) {
        return may_carry(*endpoint, api, is_prompt, globs);
      };
      if (!endpoint->fits_port(backend.port) || std::ranges::none_of(route.apis, carries)) continue;
      TaintSet left = taints;
      keep_tolerated(left, *ceiling, *endpoint->entry);
      under = united(left, under.value_or(TaintSet()));
    }
    if (!under) return std::nullopt;
    taints = std::move(*under);
  }
  return taints;
}

void add_routes(const std::shared_ptr<const Snapshot>& snapshot, const Workload& workload,
                std::vector<Way>& ways) {
  const Settings& settings = snapshot->settings;
  const InferenceSettings& inference = *settings.inference;
  if (inference.entry().binaries.empty() && settings.identity != IdentityMode::off) return;
  const auto [tools, tool] = provider_tools(inference.tools);
  for (const Route& route : inference.routes) {
    const bool is_granted =
        workload.kind == Workload::Kind::only_one || workload.routes.contains(route.name);
    const bool has_prompts = std::ranges::any_of(
        route.apis, [](ModelApi api) { return api != ModelApi::model_discovery; });
    auto taints = has_prompts ? tolerated_by(route, true, workload) : std::nullopt;
    const bool sends_prompts = taints.has_value();
    if (!sends_prompts) taints = tolerated_by(route, false, workload);
    if (!is_granted || route.backend.is_mock || !taints ||
        !std::ranges::includes(*taints, starting_taints(workload)))
      continue;
    Way way = with_callers({.kind = sends_prompts ? Kind::write : Kind::read,
                            .cause = Cause::model_route,
                            .host = route.backend.authority.host,
                            .ports = {route.backend.authority.port},
                            .entry = "inference",
                            .source = route.rule.source,
                            .rules = {"the route " + route.name},
                            .taints = *taints,
                            .witness = witness_of(route, sends_prompts, "", snapshot, workload)},
                           inference.entry(), settings);
    if (route.key) way.credentials = {route.key->name};
    way.is_decided = way.witness.has_value();
    ways.push_back(way);
    way.taints = common_to(way.taints, inference.tools.tolerates);
    if (tools.empty() || !sends_prompts || !tolerates(way.taints, starting_taints(workload)))
      continue;
    way.kind = Kind::anyone;
    way.cause = Cause::provider_tools;
    way.rules.push_back("the tools " + join(tools, ", "));
    way.witness = witness_of(route, true, tool, snapshot, workload);
    way.is_decided = way.witness.has_value();
    ways.push_back(std::move(way));
  }
}

}  // namespace

std::vector<Way> configured_ways(const std::shared_ptr<const Snapshot>& snapshot,
                                 const Workload& workload) {
  std::vector<Way> ways;
  if (snapshot->settings.inference) add_routes(snapshot, workload, ways);
  if (!starting_taints(workload).empty()) return ways;
  const auto add_ports = [&](const auto& ports, Cause cause, const std::string& key) {
    for (const std::uint16_t port : ports) {
      ways.push_back({.cause = cause,
                      .host = "localhost",
                      .ports = {port},
                      .entry = key,
                      .rules = {"any bytes"},
                      .binaries = {"/**"}});
    }
  };
  const SandboxSettings& sandbox = sandbox_settings(snapshot->settings);
  add_ports(sandbox.host_ports, Cause::host_port, "sandbox.host_ports");
  add_ports(sandbox.publish, Cause::published_port, "sandbox.publish");
  return ways;
}

std::vector<Readable> local_sources(const Settings& settings, const Workload& workload) {
  using enum Readable::Type;
  const SandboxSettings& sandbox = sandbox_settings(settings);
  const Confinement& confinement = workload.policy->confinement();
  std::vector<Readable> sources;
  if (confinement.include_workdir.value_or(true)) {
    const std::string hidden = sandbox.hide.empty() ? "" : " (not " + join(sandbox.hide, " ") + ")";
    sources.push_back({files, (settings.project.empty() ? "its own" : "the project") + hidden});
  }
  for (const auto* paths : {&sandbox.read, &sandbox.write}) {
    for (const auto& path : *paths) sources.push_back({files, path.string(), "sandbox"});
  }
  for (const auto* paths : {&confinement.read_only, &confinement.read_write}) {
    for (const auto& path : *paths) sources.push_back({files, path, "filesystem_policy"});
  }
  for (const std::string& setting : sandbox.env)
    sources.push_back({variable, "$" + std::string(cut(setting, '=').first), "sandbox"});
  for (const std::uint16_t number : sandbox.host_ports)
    sources.push_back({port, fmt::format("localhost:{}", number), "sandbox"});
  return sources;
}

}  // namespace postern::authority
