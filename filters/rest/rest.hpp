// Method and path rules, for the request's own method and for every other that it amounts to.
#pragma once

#include "filters/filter.hpp"

namespace postern {

// Judges a request on a rest endpoint. On any inspected endpoint, judges the methods that it names
// in place of its own.
std::unique_ptr<Filter> make_rest_filter(const Call& call);

// Whether the rules would pass the request's head, were this its path.
bool head_passes_at(const Call& call, std::string_view path);

// What the filter would find in a form that it lets stream, given all of it.
std::optional<Refusal> judge_streamed_form(Call& call, std::string_view body);

}  // namespace postern
