#include "filters/inference/operation.hpp"

#include <array>

#include "base/text.hpp"
#include "policy/target.hpp"

namespace postern::inference {
namespace {

using enum ModelApi;

struct FixedPath {
  std::string_view path;
  ModelApi api;
  bool spends_tokens = true;
};

constexpr auto fixed_paths = std::to_array<FixedPath>({
    {"/v1/chat/completions", openai_chat_completions},
    {"/v1/completions", openai_completions},
    {"/v1/responses", openai_responses},
    {"/v1/responses/compact", openai_responses},
    {"/v1/responses/input_tokens", openai_responses, false},
    {"/v1/embeddings", openai_embeddings},
    {"/v1/messages", anthropic_messages},
    {"/v1/messages/count_tokens", anthropic_messages, false},
});
constexpr auto bedrock_actions = std::to_array<std::string_view>(
    {"/invoke", "/invoke-with-response-stream", "/converse", "/converse-stream", "/count-tokens"});
// Before and after the model's name.
constexpr auto gemini_models =
    std::to_array<std::string_view>({"/v1beta/models/", "/v1alpha/models/", "/v1/models/"});
constexpr auto gemini_actions =
    std::to_array<std::string_view>({":generateContent", ":streamGenerateContent", ":countTokens",
                                     ":embedContent", ":batchEmbedContents"});

// What stands between the two, if `path` has both and more.
std::optional<std::string> between(std::string_view path, std::string_view start,
                                   std::string_view end) {
  if (path.size() <= start.size() + end.size() || !iequals(path.substr(0, start.size()), start) ||
      !iequals(path.substr(path.size() - end.size()), end)) {
    return std::nullopt;
  }
  return std::string(path.substr(start.size(), path.size() - start.size() - end.size()));
}

std::optional<Operation> gemini_call_at(std::string_view path) {
  for (const std::string_view start : gemini_models) {
    for (const std::string_view action : gemini_actions) {
      if (auto model = between(path, start, action))
        return Operation{gemini_generate, start, action, std::move(model),
                         action != ":countTokens"};
    }
  }
  return std::nullopt;
}

std::optional<Operation> call_at(std::string_view path) {
  for (const FixedPath& fixed : fixed_paths) {
    if (iequals(path, fixed.path))
      return Operation{.api = fixed.api, .path = fixed.path, .spends_tokens = fixed.spends_tokens};
  }
  for (const std::string_view action : bedrock_actions) {
    if (auto model = between(path, "/model/", action))
      return Operation{aws_bedrock_invoke, "/model/", action, std::move(model),
                       action != "/count-tokens"};
  }
  return gemini_call_at(path);
}

std::optional<Operation> discovery_at(std::string_view path) {
  for (const std::string_view start : gemini_models) {
    // OpenAI and Anthropic have their lists under /v1 too.
    const ModelApi api = start == "/v1/models/" ? model_discovery : gemini_generate;
    const std::string_view list = start.substr(0, start.size() - 1);
    if (iequals(path, list)) return Operation{api, list, "", {}, false, "GET"};
    if (auto model = between(path, start, ""))
      return Operation{api, start, "", std::move(model), false, "GET"};
  }
  return std::nullopt;
}

std::optional<Operation> stored_response_at(std::string_view method, std::string_view path) {
  using Request = std::pair<std::string_view, std::string_view>;
  for (const auto& [known, end] : {Request{"POST", "/cancel"}, Request{"GET", "/input_items"},
                                   Request{"GET", ""}, Request{"DELETE", ""}}) {
    if (auto id = iequals(method, known) ? between(path, "/v1/responses/", end) : std::nullopt)
      return Operation{openai_responses, "/v1/responses/", end, {}, false, known, std::move(*id)};
  }
  return std::nullopt;
}

}  // namespace

bool Operation::embeds() const {
  return api == openai_embeddings || path_after_name == ":embedContent" ||
         path_after_name == ":batchEmbedContents";
}

std::optional<Operation> operation_of(const Request& request, std::string_view path) {
  std::string plain = percent_decode(path).value_or("");
  while (plain.ends_with('/')) plain.pop_back();
  // ChatGPT serves the Responses API to Codex under a base of its own.
  if (constexpr std::string_view base = "/backend-api/codex";
      lowercase(plain).starts_with(std::string(base) + "/responses"))
    plain.replace(0, base.size(), "/v1");
  if (auto stored = stored_response_at(request.method, plain)) return stored;
  if (request.is_upgrade || iequals(request.method, "POST")) return call_at(plain);
  return iequals(request.method, "GET") ? discovery_at(plain) : std::nullopt;
}

bool is_for_routes(const Request& request, std::string_view host) {
  if (host == inference_host) return true;
  const auto url = request.target.starts_with('/') ? std::nullopt : Url::parse(request.target);
  const auto target = Target::parse(url ? url->target : request.target);
  // A target that cannot be read could be anything to the provider. The chain refuses it.
  return !target || operation_of(request, target->path);
}

}  // namespace postern::inference
