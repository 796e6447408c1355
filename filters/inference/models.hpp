// The list of models that a workload may ask for. For `model_discovery` it has a form that OpenAI's
// and Anthropic's clients both read, and for `gemini_generate` it has Google's.
#pragma once

#include <string>

#include "filters/http/body.hpp"
#include "filters/inference/failover.hpp"

namespace postern::inference {

// Whether only its backend knows which names it serves.
bool must_be_asked(const Route& route, ModelApi api);

std::string describe_model(std::string_view name, ModelApi api);
// The names that the routes spell out.
std::string list_models(const Routes& routes, ModelApi api);
// Turns a backend's list into that one, with those of its own models that a route serves.
void merge_models(const Routes& routes, ModelApi api, BodyPipe& list);

}  // namespace postern::inference
