// /v1/models: what a workload may ask for, in a form that OpenAI's and Anthropic's clients both
// read.
#pragma once

#include <string>

#include "filters/http/body.hpp"
#include "filters/inference/failover.hpp"

namespace postern::inference {

// Whether only its backend knows which names it serves.
bool must_be_asked(const Route& route);

std::string describe_model(std::string_view name);
// The names that the routes spell out.
std::string list_models(const Routes& routes);
// Turns a backend's list into that one, with those of its own models that a route serves.
void merge_models(const Routes& routes, BodyPipe& list);

}  // namespace postern::inference
