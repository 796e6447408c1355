#include "filters/inference/mock.hpp"

#include <boost/json/value.hpp>

#include "base/json/write.hpp"

namespace postern::inference {
namespace {

using boost::json::object;

boost::json::array one(const object& item) { return boost::json::array(1, item); }

constexpr const char* mock_text = "This is postern's mock backend.";

object gemini_answer_to(const Operation& operation) {
  if (!operation.spends_tokens) return {{"totalTokens", 0}};
  const object embedding{{"values", {0, 0, 0}}};
  if (operation.path_after_name == ":embedContent") return {{"embedding", embedding}};
  if (operation.embeds()) return {{"embeddings", one(embedding)}};
  const object content{{"role", "model"}, {"parts", one({{"text", mock_text}})}};
  return {{"candidates", one({{"index", 0}, {"finishReason", "STOP"}, {"content", content}})}};
}

object answer_to(const Operation& operation) {
  if (operation.api == ModelApi::gemini_generate) return gemini_answer_to(operation);
  if (operation.path_after_name == "/count-tokens") return {{"inputTokens", 0}};
  if (!operation.spends_tokens) return {{"input_tokens", 0}};
  switch (operation.api) {
    case ModelApi::openai_chat_completions: {
      const object message{{"role", "assistant"}, {"content", mock_text}};
      return {{"object", "chat.completion"},
              {"choices", one({{"index", 0}, {"finish_reason", "stop"}, {"message", message}})}};
    }
    case ModelApi::openai_completions:
      return {{"object", "text_completion"},
              {"choices", one({{"index", 0}, {"finish_reason", "stop"}, {"text", mock_text}})}};
    case ModelApi::openai_responses: {
      const auto content = one({{"type", "output_text"}, {"text", mock_text}});
      return {{"object", "response"},
              {"status", "completed"},
              {"output", one({{"type", "message"}, {"role", "assistant"}, {"content", content}})}};
    }
    case ModelApi::openai_embeddings:
      return {{"object", "list"},
              {"data", one({{"object", "embedding"}, {"index", 0}, {"embedding", {0, 0, 0}}})}};
    default:
      return {{"type", "message"},
              {"role", "assistant"},
              {"stop_reason", "end_turn"},
              {"content", one({{"type", "text"}, {"text", mock_text}})},
              {"usage", {{"input_tokens", 0}, {"output_tokens", 0}}}};
  }
}

}  // namespace

Step mock_reply(const Operation& operation, const Prompt& prompt, std::string_view model) {
  if (prompt.is_streamed || operation.path_after_name.ends_with("stream") ||
      operation.path_after_name.starts_with(":stream") ||
      operation.path_after_name == "/converse") {
    return Refusal{Reason::inference_not_allowed,
                   "a mock:// route has no reply for streams, or for Bedrock's converse"};
  }
  object answer = answer_to(operation);
  answer["id"] = "mock";
  answer["model"] = model;
  return Reply::of(200, "application/json", json::serialize(answer));
}

}  // namespace postern::inference
