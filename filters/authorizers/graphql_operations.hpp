// GraphQL for an input's `operations`, with variables and their defaults put in the arguments.
#pragma once

#include "filters/authorizers/operations.hpp"

namespace postern::authorizers {

Step add_graphql_request(const Call& call, boost::json::array& operations);
// Nothing for a message that starts no operation.
std::optional<Refusal> add_graphql_message(std::string_view text, boost::json::array& operations);

}  // namespace postern::authorizers
