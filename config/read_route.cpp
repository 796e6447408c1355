#include "config/read_route.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/read_credentials.hpp"
#include "config/taints.hpp"
#include "policy/target.hpp"

namespace postern {
namespace {

// No message quotes the URL, which may hold a key.
Backend read_backend(const Field& field) {
  const auto written = field.required_text();
  if (!written) return {};
  const std::string_view text = trim(*written);
  if (iequals(text.substr(0, 7), "mock://")) return {.is_mock = true};
  const auto url = Url::parse(text);
  const auto authority =
      url ? Authority::parse(url->authority, default_port(url->secure)) : std::nullopt;
  if (!authority || authority->port == 0 || !Target::parse(url->target)) {
    field.error("expected a URL with no user or password, such as http://127.0.0.1:8080/v1");
    return {};
  }
  auto [path, query] = cut(url->target, '?');
  while (path.ends_with('/')) path.remove_suffix(1);
  for (const std::string_view added : {"/completions", "/responses", "/embeddings", "/messages"}) {
    if (path.ends_with(added))
      field.warn("the request's own path is added to this, so it usually ends at /v1");
  }
  return {false, url->secure, *authority, std::string(path), std::string(query)};
}

std::vector<ModelApi> read_apis(const Field& field) {
  using enum ModelApi;
  const auto named = [](ModelApi api) { return std::pair(name_of(api), api); };
  std::vector<ModelApi> apis;
  if (!field) field.error("name at least one, such as openai_chat_completions");
  for (const auto& item : field.one_or_more()) {
    if (!item.required_text()) continue;
    const auto api = item.keyword<ModelApi>(
        {named(openai_chat_completions), named(openai_completions), named(openai_responses),
         named(openai_embeddings), named(anthropic_messages), named(model_discovery),
         named(aws_bedrock_invoke), named(gemini_generate)});
    if (api) apis.push_back(*api);
  }
  return apis;
}

std::optional<Matcher> read_models(const Field& field) {
  if (field.key().empty()) return std::nullopt;
  if (!field) field.error("name at least one model, or remove the key to serve them all");
  Matcher models;
  for (const auto& item : field.one_or_more()) {
    if (!item.required_text()) continue;
    if (auto glob = item.glob(Separator::none)) models.any.push_back(std::move(*glob));
  }
  return models;
}

// OpenShell takes any word here, so an unknown one is no error.
Provider read_provider(const Field& field) {
  using enum Provider;
  static constexpr auto names = std::to_array<std::string_view>(
      {"openai", "nvidia", "deepinfra", "anthropic", "google-vertex-ai", "aws-bedrock",
       "azure-openai", "azure", "gemini"});
  static constexpr std::array providers{openai,  nvidia, deepinfra, anthropic, vertex,
                                        bedrock, azure,  azure,     gemini};
  const auto text = field.text();
  if (!text) return other;
  const auto* found = std::ranges::find(names, lowercase(trim(*text)));
  if (found != names.end()) return providers.at(found - names.begin());
  field.warn(fmt::format("'{:.60}' is not a known provider, so its key is sent as a bearer token{}",
                         *text, did_you_mean(*text, names)));
  return other;
}

std::vector<std::pair<std::string, std::string>> read_headers(const Field& field) {
  static constexpr auto reserved = std::to_array<std::string_view>(
      {"authorization", "x-api-key", "api-key", "host", "connection", "keep-alive", "te", "trailer",
       "transfer-encoding", "upgrade", "expect", "accept-encoding", "x-goog-api-key"});
  std::vector<std::pair<std::string, std::string>> headers;
  for (const Field& header : field.members()) {
    const std::string name = lowercase(header.key());
    const std::string value(trim(header.required_text().value_or("")));
    if (name.empty() || !is_alnum_or(name, "-_") || printable(value) != value) {
      header.error("expected a header's name, and one line of text");
    } else if (std::ranges::count(reserved, name) > 0 || name.starts_with("content-") ||
               name.starts_with("proxy-")) {
      header.error("postern sets this header itself; a key goes in api_key_env or credential");
    }
    headers.emplace_back(header.key(), value);
  }
  return headers;
}

void check_credential(const Field& field, const Credential& credential, const Route& route) {
  const auto fits = [&](const Binding& binding) {
    return binding.fits(route.backend.authority) &&
           (route.backend.secure || binding.allows_plain_http);
  };
  if (credential.is_aws() &&
      (route.region.empty() || route.apis != std::vector{ModelApi::aws_bedrock_invoke})) {
    field.error("an AWS credential needs `region`, and aws_bedrock_invoke as the only protocol");
  } else if (!credential.bindings.empty() && std::ranges::none_of(credential.bindings, fits)) {
    field.error(fmt::format("the endpoints of {} do not include this route's", credential.name));
  }
}

std::shared_ptr<const Credential> read_key(const Field& field, const Route& route,
                                           const Grants& listed, Settings& settings) {
  const Field named = field["credential"];
  const Field literal = field["api_key"];
  const Field variable = field["api_key_env"];
  if ((!named && !literal && !variable) || route.backend.is_mock) return nullptr;
  if (route.provider == Provider::bedrock && !named) {
    field["provider_type"].warn("aws-bedrock is sent no api_key; name a `credential` instead");
    return nullptr;
  }
  if (named) {
    if (literal || variable) named.error("give only one of credential, api_key and api_key_env");
    auto credential = read_credential_name(named, listed);
    if (credential) check_credential(named, *credential, route);
    return credential;
  }
  if (literal && variable) variable.warn("it has no effect beside api_key");
  const std::string text((literal ? literal : variable).text().value_or(""));
  return add_unlisted_credential(
      settings, (literal ? literal : variable).source(), "route:" + route.name,
      literal ? PlainSource(FromText{Secret(text)}) : PlainSource(FromEnv{text}));
}

}  // namespace

Route read_route(const Field& field, const Grants& listed, Settings& settings) {
  if (!field.is_map()) {
    field.error("expected a mapping with name, endpoint and protocols");
    return {};
  }
  field.expect_keys({"name", "endpoint", "protocols", "models", "model", "provider_type", "api_key",
                     "api_key_env", "credential", "region", "strip_v1", "headers", "tolerates"});
  Route route{.name = field["name"].required_text().value_or(""),
              .backend = read_backend(field["endpoint"]),
              .apis = read_apis(field["protocols"]),
              .models = read_models(field["models"]),
              .model = field["model"].text().value_or(""),
              .provider = read_provider(field["provider_type"]),
              .region = field["region"].text().value_or(""),
              .strip_v1 = field["strip_v1"].boolean(),
              .headers = read_headers(field["headers"]),
              .tolerates = read_taints(field["tolerates"])};
  if (printable(route.model) != route.model) field["model"].error("expected one line of text");
  if (!is_alnum_or(route.region, "-"))
    field["region"].error("expected a region, such as us-east-1");
  route.rule = {.source = field.source(), .summary = "the route " + route.name};
  route.key = read_key(field, route, listed, settings);
  return route;
}

}  // namespace postern
