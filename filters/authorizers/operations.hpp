// An input's `operations`: what a call asks for in its own protocol, with the arguments.
#pragma once

#include "base/json/write.hpp"
#include "filters/step.hpp"

namespace boost::json {
class array;
}  // namespace boost::json

namespace postern::authorizers {

// Adds those of MCP, JSON-RPC, GraphQL or a push. The protocol's own filter has authorized the
// call.
Step add_operations(const Call& call, boost::json::array& operations);
// The same once a model call has its route.
std::optional<Refusal> add_model_call(const Call& call, boost::json::array& operations);

// Refuses a repeated key: the authorizer might be shown another value than the origin takes.
std::optional<Refusal> check_keys(json::Value value);

}  // namespace postern::authorizers
