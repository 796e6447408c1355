// The body of a call to Gemini's API, whose keys may be in camelCase or in snake_case.
#pragma once

#include "filters/inference/prompt.hpp"

namespace postern::inference {

// Sets the prompt's `tools`, `model_resources` and `max_output_tokens`. Where a key is repeated or
// has several spellings, every reading counts.
void read_gemini_body(json::Value body, const ToolRules& rules, Prompt& prompt);

// Makes each model in the body the one that is in the backend's path.
void set_model_resources(const Prompt& prompt, std::string_view model, Edits& edits);

// "gemini-2.5-pro" of "models/gemini-2.5-pro". The same text without that prefix.
std::string_view model_id(std::string_view resource);

}  // namespace postern::inference
