// Method and path rules, for the request's own method and for every other that it amounts to.
#pragma once

#include "filters/filter.hpp"
#include "filters/rest/overrides.hpp"

namespace postern {

// These two are for a call that has selected an endpoint.
std::optional<Refusal> judge_overrides(const Call& call, const std::vector<Override>& overrides);
bool allows_any_method(const Call& call);

// Whether the rules would pass the request's head, were this its path.
bool head_passes_at(const Call& call, std::string_view path);

}  // namespace postern
