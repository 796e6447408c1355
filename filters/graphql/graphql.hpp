// Judges GraphQL operations: in requests to a `graphql` endpoint, and in messages to a `websocket`
// endpoint that has GraphQL rules.
#pragma once

#include "filters/filter.hpp"

namespace postern {

const FilterFactory& graphql_filter();

}  // namespace postern
