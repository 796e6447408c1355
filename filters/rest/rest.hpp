// Method and path rules, for the request's own method and for every other that it amounts to.
#pragma once

#include "filters/filter.hpp"

namespace postern {

// Whether the rules would pass the request's head, were this its path.
bool head_passes_at(const Call& call, std::string_view path);

}  // namespace postern
