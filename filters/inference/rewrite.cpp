#include "filters/inference/rewrite.hpp"

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/json/write.hpp"
#include "base/text.hpp"
#include "filters/inference/backend_url.hpp"
#include "filters/inference/gemini_body.hpp"
#include "filters/inference/keys.hpp"

namespace postern::inference {
namespace {

// Who pays, and with which credential, is the route's to say.
bool could_choose_account(std::string_view name) {
  return std::ranges::any_of(
      Words{"organization", "project", "workspace", "account", "tenant", "billing", "profile",
            "auth", "key", "token", "secret", "credential", "cookie"},
      [&](std::string_view word) { return contains(name, word); });
}

// Codex lists fields for the provider to leave out of the reply. Its counts must stay in.
bool could_hide_usage(Header header) {
  if (!lowercase(header.name).starts_with("x-codex-exclude")) return false;
  const std::string fields = lowercase(header.value);
  return std::ranges::any_of(split(fields, ','), [](std::string_view field) {
    return trim(field) != "usage.attribution" &&
           (contains(field, "usage") || contains(field, "response") || contains(field, "*"));
  });
}

// `name` is in lower case.
bool is_providers_own(std::string_view name, const Route& route, const Operation& operation) {
  const bool is_anthropic = name.starts_with("anthropic-");
  const bool is_openai = name.starts_with("openai-") || name.starts_with("x-openai-") ||
                         name.starts_with("x-codex-") ||
                         is_one_of(name, {"x-client-request-id", "session-id", "session_id",
                                          "thread-id", "conversation_id", "originator"});
  if (operation.api == ModelApi::aws_bedrock_invoke) return name.starts_with("x-amzn-bedrock-");
  if (operation.api == ModelApi::gemini_generate)
    return name == "x-goog-api-client" || name.starts_with("x-vertex-ai-");
  const bool is_messages = operation.api == ModelApi::anthropic_messages;
  const bool is_of_its_api = is_messages ? is_anthropic : is_openai;
  switch (route.provider) {
    case Provider::openai: return is_openai || name == "x-model-id";
    case Provider::nvidia:
    case Provider::deepinfra: return name == "x-model-id";
    case Provider::anthropic: return is_anthropic;
    case Provider::vertex:
      return name.starts_with("x-vertex-ai-") ||
             (is_messages && is_anthropic && !is_raw_predict(route, operation));
    case Provider::gemini: return name == "x-goog-api-client";
    case Provider::azure: return is_of_its_api || name == "x-ms-client-request-id";
    case Provider::bedrock: return is_of_its_api || name.starts_with("x-amzn-bedrock-");
    case Provider::other: return is_of_its_api && !is_raw_predict(route, operation);
  }
  __builtin_unreachable();
}

bool is_kept(std::string_view name, const Route& route, const Operation& operation) {
  return is_one_of(name, {"accept", "accept-encoding", "user-agent"}) ||
         (is_providers_own(name, route, operation) && !could_choose_account(name));
}

// Vertex AI takes in the body what Anthropic takes in headers, and the model in the path.
void edit_for_vertex(const Operation& operation, const Prompt::Indexes& indexes,
                     const Headers& asked, Edits& edits) {
  if (operation.spends_tokens && indexes.model) edits.changes[{*indexes.model}] = std::nullopt;
  edits.set(indexes.anthropic_version, "anthropic_version", json_string("vertex-2023-10-16"));
  boost::json::array betas;
  for (const auto [name, value] : asked) {
    if (!iequals(name, "anthropic-beta")) continue;
    for (const std::string_view beta : split(value, ',')) {
      if (!trim(beta).empty()) betas.emplace_back(trim(beta));
    }
  }
  if (!betas.empty() && !indexes.anthropic_beta)
    edits.set({}, "anthropic_beta", json::serialize(betas));
}

}  // namespace

Request head_for(const Route& route, const Operation& operation, const Prompt& prompt,
                 std::string_view model, const Call& call) {
  Request head{{},
               std::string(operation.method),
               backend_target(route, operation, call.target, model, prompt.is_streamed),
               route.backend.authority.in_url(route.backend.secure)};
  // It was judged as JSON in UTF-8, and must not be read as anything else.
  if (operation.has_prompt()) head.headers.add("Content-Type", "application/json");
  if (operation.method == "POST") head.set_body_length(prompt.size);
  for (const auto [name, value] : call.request.headers) {
    if (is_kept(lowercase(name), route, operation) && !could_hide_usage({name, value}))
      head.headers.add(name, value);
  }
  for (const auto& [name, value] : route.headers) {
    head.headers.remove(name);
    head.headers.add(name, value);
  }
  if (route.provider == Provider::anthropic && !head.headers.has("anthropic-version"))
    head.headers.add("anthropic-version", "2023-06-01");
  return head;
}

void add_key(Request& head, Provider provider, std::string_view key) {
  if (provider == Provider::anthropic) {
    head.headers.add("x-api-key", key);
  } else if (provider == Provider::azure) {
    head.headers.add("api-key", key);
  } else if (provider == Provider::gemini && !contains(head.target, "/v1beta/openai/")) {
    head.headers.add("x-goog-api-key", key);
  } else {
    head.headers.add("Authorization", fmt::format("Bearer {}", key));
  }
}

// Other servers may refuse the option.
bool adds_usage(const Route& route, const Operation& operation, const Prompt& prompt) {
  return !prompt.options_with_usage.empty() &&
         (route.provider == Provider::openai || route.provider == Provider::azure) &&
         (operation.api == ModelApi::openai_chat_completions ||
          operation.api == ModelApi::openai_completions);
}

Edits edits_for(const Route& route, const Operation& operation, const Prompt& prompt,
                const Headers& asked) {
  Edits edits = prompt.tools.removals;
  const bool is_vertex = is_raw_predict(route, operation);
  const bool has_model = !operation.model_in_path && !(is_vertex && operation.spends_tokens);
  if (has_model && route.model_for(prompt.model) != prompt.model)
    edits.set(prompt.indexes.model, "model", json_string(route.model));
  if (operation.model_in_path)
    set_model_resources(prompt, route.model_for(*operation.model_in_path), edits);
  if (is_vertex) edit_for_vertex(operation, prompt.indexes, asked, edits);
  if (adds_usage(route, operation, prompt))
    edits.set(prompt.indexes.stream_options, "stream_options", prompt.options_with_usage);
  return edits;
}

}  // namespace postern::inference
