#pragma once

#include "policy/model.hpp"

namespace postern {

// An endpoint of this protocol with every default, which allows nothing and belongs to no entry. It
// says how a request is read where the policy has no endpoint: rest, graphql, mcp or json-rpc.
const Endpoint& default_endpoint(Protocol protocol);

}  // namespace postern
