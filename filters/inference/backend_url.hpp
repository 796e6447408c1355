// Where on a route's backend a call goes.
#pragma once

#include "filters/inference/operation.hpp"
#include "policy/target.hpp"

namespace postern::inference {

// Whether the call goes to one of Anthropic's models on Vertex AI, which has an API of its own.
bool is_raw_predict(const Route& route, const Operation& operation);

// The path and the query. `model` is the name that the backend is to get.
std::string backend_target(const Route& route, const Operation& operation, const Target& asked,
                           std::string_view model, bool is_streamed);

}  // namespace postern::inference
