#include "config/capsule_inference.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/read_inference.hpp"
#include "config/sandbox.hpp"

namespace postern {
namespace {

// NAME, of ${NAME}.
std::string variable_named_by(std::string_view key) {
  return key.starts_with("${") && key.ends_with('}') ? std::string(key.substr(2, key.size() - 3))
                                                     : std::string();
}

// Newer manifests have the address and the key on the driver's entry in `artifacts`.
Field gateway_of(const Field& manifest, const std::string& driver) {
  for (const Field& artifact : manifest["artifacts"].items()) {
    if (artifact["name"].text() == driver && artifact["gateway"]) return artifact["gateway"];
  }
  return manifest["inference"];
}

std::string route_text(const Field& gateway, const Field& model, bool is_anthropic) {
  std::string text = fmt::format(
      "name: capsule, endpoint: {}, provider_type: {}, protocols: [model_discovery, {}]",
      json_string(gateway["endpoint"].text().value_or("")), is_anthropic ? "anthropic" : "openai",
      is_anthropic ? "anthropic_messages" : "openai_chat_completions, openai_responses");
  if (const auto name = model.text()) text += ", model: " + json_string(*name);
  if (const auto key = gateway["api_key"].text()) {
    const std::string variable = variable_named_by(*key);
    text += variable.empty() ? ", api_key: " + json_string(*key)
                             : ", api_key_env: " + json_string(variable);
  }
  return text;
}

void lead_sdks_to_route(bool is_anthropic, const std::string& key_variable, Settings& settings) {
  auto& env = edit_sandbox_settings(settings).env;
  const std::string prefix = is_anthropic ? "ANTHROPIC" : "OPENAI";
  std::vector words{
      fmt::format("{}_BASE_URL=https://inference.local{}", prefix, is_anthropic ? "" : "/v1"),
      prefix + "_API_KEY=held-by-postern"};
  if (!key_variable.empty()) words.push_back(key_variable + "=held-by-postern");
  env.insert(env.begin(), words.begin(), words.end());
}

}  // namespace

std::optional<CapsuleRoute> read_capsule_inference(const Field& manifest, Settings& settings,
                                                   Diagnostics& diagnostics) {
  const Field driver = manifest["inference"]["driver"]["artifact"];
  const std::string name = driver.text().value_or("");
  const Field gateway = gateway_of(manifest, name);
  const auto endpoint = gateway["endpoint"].text();
  if (!endpoint) return std::nullopt;
  const auto url = Url::parse(*endpoint);
  const auto place =
      url ? Authority::parse(url->authority, default_port(url->secure)) : std::nullopt;
  const bool is_anthropic = contains(lowercase(name), "anthropic");
  if (!place || (!url->secure && !is_loopback_host(place->host))) {
    gateway["endpoint"].error("expected an https:// URL, or an http:// one on loopback");
  } else if (!is_anthropic && !contains(lowercase(name), "openai") &&
             !contains(lowercase(name), "deepseek")) {
    driver.error(
        "the model's API is told by the driver's name, which must hold anthropic, openai or "
        "deepseek");
  } else if (settings.inference) {
    gateway["endpoint"].error("the configuration has `inference` too; keep one of the two");
  } else {
    const std::string own_host =
        is_loopback_host(place->host) ? "" : ", " + json_string(place->text());
    const std::string text =
        std::string(std::max(gateway["endpoint"].source().line, 1) - 1, '\n') +
        fmt::format(
            "inference: {{hosts: [inference.local{}], other_tools: remove, routes: [{{{}}}]}}",
            own_host, route_text(gateway, manifest["inference"]["model"], is_anthropic));
    const auto document = parse_yaml(text, manifest.source(), diagnostics);
    if (!document) return std::nullopt;
    const Field inference = Field(*document, diagnostics)["inference"];
    read_inference(inference, settings);
    settings.fingerprints["inference"] = inference.fingerprint();
    CapsuleRoute route{*place, variable_named_by(gateway["api_key"].text().value_or(""))};
    lead_sdks_to_route(is_anthropic, route.key_variable, settings);
    return route;
  }
  return std::nullopt;
}

bool holds_literal_key(const Field& manifest) {
  if (manifest.is_list()) return std::ranges::any_of(manifest.items(), holds_literal_key);
  if (manifest.is_map()) return std::ranges::any_of(manifest.members(), holds_literal_key);
  return manifest && manifest.key() == "api_key" &&
         variable_named_by(manifest.text().value_or("")).empty();
}

}  // namespace postern
