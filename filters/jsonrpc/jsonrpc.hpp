// Judges JSON-RPC calls by their method and params.
#pragma once

#include "filters/filter.hpp"

namespace postern {

const FilterFactory& jsonrpc_filter();

}  // namespace postern
