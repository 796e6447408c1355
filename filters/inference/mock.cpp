#include "filters/inference/mock.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern::inference {
namespace {

// {0} is the text.
std::string_view members_for(const Operation& operation) {
  if (operation.path_after_name == "/count-tokens") return R"("inputTokens":0)";
  if (!operation.spends_tokens) return R"("input_tokens":0)";
  switch (operation.api) {
    case ModelApi::openai_chat_completions:
      return R"("object":"chat.completion","choices":[{{"index":0,"finish_reason":"stop",)"
             R"("message":{{"role":"assistant","content":"{0}"}}}}])";
    case ModelApi::openai_completions:
      return R"("object":"text_completion",)"
             R"("choices":[{{"index":0,"finish_reason":"stop","text":"{0}"}}])";
    case ModelApi::openai_responses:
      return R"("object":"response","status":"completed","output":[{{"type":"message",)"
             R"("role":"assistant","content":[{{"type":"output_text","text":"{0}"}}]}}])";
    case ModelApi::openai_embeddings:
      return R"("object":"list","data":[{{"object":"embedding","index":0,"embedding":[0,0,0]}}])";
    default:
      return R"("type":"message","role":"assistant","stop_reason":"end_turn",)"
             R"("content":[{{"type":"text","text":"{0}"}}],)"
             R"("usage":{{"input_tokens":0,"output_tokens":0}})";
  }
}

}  // namespace

Step mock_reply(const Operation& operation, const Prompt& prompt, std::string_view model) {
  if (prompt.is_streamed || operation.path_after_name.ends_with("stream") ||
      operation.path_after_name == "/converse") {
    return Refusal{Reason::inference_not_allowed,
                   "a mock:// route has no reply for streams, or for Bedrock's converse"};
  }
  const auto members =
      fmt::format(fmt::runtime(members_for(operation)), "This is postern's mock backend.");
  return Reply::of(200, "application/json",
                   fmt::format(R"({{"id":"mock","model":{},{}}})", json_string(model), members));
}

}  // namespace postern::inference
