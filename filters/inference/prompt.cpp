#include "filters/inference/prompt.hpp"

#include <algorithm>

#include <boost/json/value.hpp>

#include "base/json/write.hpp"
#include "base/text.hpp"
#include "filters/inference/gemini_body.hpp"
#include "filters/inference/keys.hpp"

namespace postern::inference {
namespace {

constexpr std::size_t least_media_bytes = 4096;
constexpr std::size_t max_stream_options = 64;
constexpr std::size_t media_bytes_per_token = 100;

Prompt::Indexes indexes_in(json::Value root) {
  Prompt::Indexes indexes;
  std::size_t index = 0;
  for (const json::Member member : root.members()) {
    if (member.key == "model") indexes.model = index;
    if (member.key == "anthropic_version") indexes.anthropic_version = index;
    if (member.key == "anthropic_beta") indexes.anthropic_beta = index;
    if (member.key == "stream_options") indexes.stream_options = index;
    ++index;
  }
  return indexes;
}

std::string options_asking_for_usage(json::Value root) {
  const json::Value options = sole(root, "stream_options");
  if (!root["stream"].is_true() || sole(options, "include_usage").is_true()) return {};
  boost::json::object asking{{"include_usage", true}};
  for (const auto [key, value] : options.members()) {
    if (asking.size() == max_stream_options) break;
    if (value.kind() == json::Kind::boolean) asking.emplace(key, value.is_true());
  }
  return json::serialize(asking);
}

bool is_false(json::Value value) { return value.kind() == json::Kind::boolean && !value.is_true(); }

bool is_inline_media(std::string_view key, std::string_view text) {
  if (text.size() < least_media_bytes) return false;
  if (key != "data" && key != "bytes" && !text.starts_with("data:")) return false;
  return !contains(text, " ") && !contains(text, "\n");
}

// An image costs far fewer tokens than its base64 would as text.
std::size_t media_bytes(std::string_view key, json::Value value, std::size_t depth = 0) {
  if (depth > max_depth) return 0;
  std::size_t bytes = is_inline_media(key, value.text()) ? value.text().size() : 0;
  for (const json::Value item : value.items()) bytes += media_bytes("", item, depth + 1);
  for (const json::Member member : value.members())
    bytes += media_bytes(member.key, member.value, depth + 1);
  return bytes;
}

std::optional<std::uint64_t> output_limit(json::Value root) {
  const auto choices = std::clamp<std::int64_t>(root["n"].integer().value_or(1), 1, 1024);
  for (const json::Value limit : {root["max_completion_tokens"], root["max_output_tokens"],
                                  root["max_tokens"], root["inferenceConfig"]["maxTokens"]}) {
    const std::int64_t tokens = limit.integer().value_or(0);
    if (tokens > 0) return choices * std::min<std::int64_t>(tokens, INT32_MAX);
  }
  return std::nullopt;
}

}  // namespace

Result<Prompt> Prompt::read(std::string_view body, ModelApi api, const ToolRules& rules) {
  const auto document = json::Document::parse(body);
  if (!document) return document.error();
  const json::Value root = document->root();
  if (!root.is_object()) return malformed("the body is not a JSON object");
  const auto found = root.find_all({"model", "background", "previous_response_id"});
  if (!found) return found.error();
  const auto [model, background, previous] = *found;
  if (model && !model.is_string()) return malformed("the body's 'model' is not a string");
  if (!model.is_exact()) return malformed("the body's 'model' has half a surrogate pair");

  const std::size_t media = body.size() < least_media_bytes ? 0 : media_bytes("", root);
  Prompt prompt{
      .model = std::string(model.text()),
      .previous_response = std::string(previous.text()),
      .indexes = indexes_in(root),
      .size = body.size(),
      .estimated_tokens = estimate_tokens(body.size() - media) + media / media_bytes_per_token,
      .max_output_tokens = output_limit(root),
      .options_with_usage = options_asking_for_usage(root),
      .is_streamed = root["stream"].is_true(),
      .is_background = background && !background.is_null() && !is_false(background),
      .is_stored = !is_false(root["store"]) || background.is_true()};
  if (api == ModelApi::gemini_generate) {
    read_gemini_body(root, rules, prompt);
  } else {
    prompt.tools = judge_tools(root, api, rules);
  }
  return prompt;
}

}  // namespace postern::inference
