// Adds a draft to a policy's text, leaving the rest of it, comments included, as it was.
#pragma once

#include "advisor/suggest/draft.hpp"

namespace postern::suggest {

// The policy with as much of the draft as leaves it valid; `needs` gets a note on the rest. `text`
// is the valid policy that the draft was made for.
std::string extend(const std::string& text, const Draft& whole, Needs& needs);

}  // namespace postern::suggest
