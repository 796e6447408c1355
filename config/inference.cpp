#include "config/inference.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace postern {

std::string_view name_of(ModelApi api) {
  switch (api) {
    case ModelApi::openai_chat_completions: return "openai_chat_completions";
    case ModelApi::openai_completions: return "openai_completions";
    case ModelApi::openai_responses: return "openai_responses";
    case ModelApi::openai_embeddings: return "openai_embeddings";
    case ModelApi::anthropic_messages: return "anthropic_messages";
    case ModelApi::model_discovery: return "model_discovery";
    case ModelApi::aws_bedrock_invoke: return "aws_bedrock_invoke";
    case ModelApi::gemini_generate: return "gemini_generate";
  }
  __builtin_unreachable();
}

bool Route::speaks(ModelApi api) const { return std::ranges::find(apis, api) != apis.end(); }

bool is_cloud_model(std::string_view name) {
  const std::string plain = lowercase(cut(name, '\0').first);
  for (const std::string_view mark : {":cloud", "-cloud"}) {
    for (auto at = plain.find(mark); at != std::string::npos; at = plain.find(mark, at + 1)) {
      const char next = plain[at + mark.size()];
      if (!is_alnum(next) && next != '-' && next != '_' && next != '/') return true;
    }
  }
  return false;
}

bool is_plain_name(const Glob& glob) {
  return glob.pattern().find_first_of("*?[{\\") == std::string::npos;
}

bool Route::names(std::string_view requested) const {
  return models && std::ranges::any_of(models->any, [&](const Glob& glob) {
           return glob.pattern() == requested && is_plain_name(glob);
         });
}

bool Route::fits(std::string_view requested) const {
  return is_cloud_model(requested) ? names(requested) : !models || models->matches(requested);
}

bool Route::serves(std::string_view requested) const {
  return model.empty() ? fits(requested) : !models || models->matches(requested);
}

bool InferenceSettings::takes_over(const Authority& authority) const {
  return std::ranges::any_of(entry().endpoints, [&](const Endpoint& endpoint) {
    return endpoint.host == authority.host && endpoint.fits_port(authority.port);
  });
}

}  // namespace postern
