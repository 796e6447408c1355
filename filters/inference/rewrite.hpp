// A call as one route's backend gets it.
#pragma once

#include "filters/call.hpp"
#include "filters/inference/operation.hpp"
#include "filters/inference/prompt.hpp"

namespace postern::inference {

// A new head, with nothing of the client's but the provider's own headers and query parameters.
// `model` is the name that the backend is to get.
Request head_for(const Route& route, const Operation& operation, const Prompt& prompt,
                 std::string_view model, const Call& call);
void add_key(Request& head, Provider provider, std::string_view key);

// Whether postern asks this backend for a stream's usage, which the client has not.
bool adds_usage(const Route& route, const Operation& operation, const Prompt& prompt);

Edits edits_for(const Route& route, const Operation& operation, const Prompt& prompt,
                const Headers& asked);

}  // namespace postern::inference
