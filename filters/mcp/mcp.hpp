// Judges the Model Context Protocol over HTTP: its methods, tools, prompts and resources.
#pragma once

#include "filters/filter.hpp"

namespace postern {

const FilterFactory& mcp_filter();

}  // namespace postern
