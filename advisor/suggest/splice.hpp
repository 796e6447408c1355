// Adds a draft to a policy's text, leaving the rest of it, comments included, as it was.
#pragma once

#include "advisor/suggest/draft.hpp"
#include "config/load_policy.hpp"

namespace postern::suggest {

// The text of the last file, with as much of the draft as leaves the policy valid; `needs` gets a
// note on the rest. `files` are the valid policy that the draft was made for.
std::string extend(const std::vector<PolicyText>& files, const Draft& whole, Needs& needs);

}  // namespace postern::suggest
