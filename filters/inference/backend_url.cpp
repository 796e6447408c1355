#include "filters/inference/backend_url.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/http/escape.hpp"
#include "filters/inference/gemini_body.hpp"
#include "filters/inference/keys.hpp"

namespace postern::inference {
namespace {

constexpr std::string_view vertex_locations = "/locations/";
constexpr std::string_view azure_deployments = "/openai/deployments/";

bool has_parameter(std::string_view query, std::string_view name) {
  return contains(fmt::format("&{}", query), fmt::format("&{}=", name));
}

// As v1, v4, v1beta and v2.1 are.
bool is_version(std::string_view segment) {
  return segment.size() >= 2 && to_lower(segment[0]) == 'v' && is_digit(segment[1]) &&
         is_alnum_or(segment, ".");
}

bool has_own_version(const Backend& backend, std::string_view base, ModelApi api) {
  return std::ranges::any_of(split(base, '/'), is_version) || contains(base, azure_deployments) ||
         (has_parameter(backend.query, "api-version") && api != ModelApi::anthropic_messages);
}

// /v1/projects/PROJECT/locations/LOCATION, or nothing for another endpoint.
std::string_view vertex_location(const Route& route) {
  const std::string_view path = route.backend.path;
  const std::size_t at = path.find(vertex_locations);
  if (at == std::string_view::npos ||
      (route.provider != Provider::vertex && !contains(path, "/publishers/"))) {
    return {};
  }
  return path.substr(0, path.find('/', at + vertex_locations.size()));
}

std::string base_for(const Route& route, const Operation& operation, std::string_view model) {
  const std::string& base = route.backend.path;
  if (!base.empty() && base == vertex_location(route)) return base + "/endpoints/openapi";
  if (route.provider == Provider::gemini && (base.empty() || base == "/v1beta"))
    return "/v1beta/openai";
  // Azure has these APIs under each deployment, and the others once for the whole resource.
  const bool is_per_deployment = operation.api == ModelApi::openai_chat_completions ||
                                 operation.api == ModelApi::openai_completions ||
                                 operation.api == ModelApi::openai_embeddings;
  if (const auto at = base.find(azure_deployments); at != std::string::npos)
    return is_per_deployment ? base : base.substr(0, at) + "/openai";
  if (route.provider != Provider::azure || !(base.empty() || base == "/openai")) return base;
  if (operation.api == ModelApi::anthropic_messages) return "/anthropic";
  if (!is_per_deployment || !has_parameter(route.backend.query, "api-version")) return "/openai";
  // A name of dots alone would be a step up the path.
  const bool is_name = model.find_first_not_of('.') != std::string_view::npos;
  return fmt::format("{}{}", azure_deployments, is_name ? percent_encode(model) : "-");
}

std::string gemini_path(const Route& route, const Operation& operation, std::string_view model) {
  std::string base = route.backend.path;
  if (!base.empty() && base == vertex_location(route)) base += "/publishers/google";
  std::string_view path = operation.path;
  if (route.strip_v1.value_or(has_own_version(route.backend, base, operation.api)))
    path.remove_prefix(path.find('/', 1));
  // Only the route's own `model` may be written as a resource: the workload's was judged as it is.
  const std::string_view name = route.model.empty() ? model : model_id(model);
  return fmt::format("{}{}{}{}", base, path, percent_encode(name), operation.path_after_name);
}

std::string path_for(const Route& route, const Operation& operation, std::string_view model,
                     bool is_streamed) {
  if (operation.api == ModelApi::gemini_generate) return gemini_path(route, operation, model);
  if (is_raw_predict(route, operation)) {
    return fmt::format("{}/publishers/anthropic/models/{}:{}", vertex_location(route),
                       operation.spends_tokens ? percent_encode(model, "@") : "count-tokens",
                       operation.spends_tokens && is_streamed ? "streamRawPredict" : "rawPredict");
  }
  const std::string base = base_for(route, operation, model);
  std::string_view path = operation.path;
  if (path.starts_with("/v1/") &&
      route.strip_v1.value_or(has_own_version(route.backend, base, operation.api))) {
    path.remove_prefix(3);
  }
  const std::string_view name = operation.model_in_path ? model : operation.response_id;
  return fmt::format("{}{}{}{}", base, path, percent_encode(name), operation.path_after_name);
}

// Any other parameter could be the caller's own key.
bool is_kept(std::string_view name, const Operation& operation) {
  return is_one_of(name, {"beta", "api-version"}) ||
         (!operation.response_id.empty() &&
          is_one_of(name, {"stream", "starting_after", "include", "include[]",
                           "include_obfuscation", "limit", "order", "after", "before"}));
}

std::string query_for(const Route& route, const Operation& operation, const Target& asked) {
  const bool is_gemini = operation.api == ModelApi::gemini_generate;
  std::string query = route.backend.query;
  const auto add = [&](const std::string& name, std::string_view value) {
    if (has_parameter(query, name) && !name.starts_with("include")) return;
    query += fmt::format("{}{}={}", query.empty() ? "" : "&", percent_encode(name),
                         percent_encode(value));
  };
  for (const auto& [name, value] : asked.query) {
    if (is_kept(name, operation) && !is_raw_predict(route, operation)) add(name, value);
    // Any other form of reply, or a choice of its `fields`, would hide the counts.
    if (is_gemini && is_one_of(name, {"alt", "$alt"}) && iequals(value, "sse")) add("alt", "sse");
  }
  if (is_gemini && operation.lists_models()) add("pageSize", "1000");
  // Anthropic's list comes in pages, and this is the largest.
  if (route.provider == Provider::anthropic && operation.path == "/v1/models") add("limit", "1000");
  return query.empty() ? query : "?" + query;
}

}  // namespace

bool is_raw_predict(const Route& route, const Operation& operation) {
  return operation.api == ModelApi::anthropic_messages && !vertex_location(route).empty();
}

std::string backend_target(const Route& route, const Operation& operation, const Target& asked,
                           std::string_view model, bool is_streamed) {
  return path_for(route, operation, model, is_streamed) + query_for(route, operation, asked);
}

}  // namespace postern::inference
