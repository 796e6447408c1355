// The files that `postern init` keeps for a project: its policy, its configuration, and a record of
// what has been put in them.
#pragma once

#include "sandbox/project/draft.hpp"
#include "sandbox/project/project.hpp"

namespace postern {

// Those that any `init` has applied to it. Failures throw std::runtime_error.
std::vector<AppliedRecipe> applied_recipes(const Project& project);

// Adds the draft to the files, and makes those that are missing. False if they had it all. Throws
// std::runtime_error, with nothing changed, if one cannot be added to.
bool write_setup(const Project& project, const Draft& draft);

}  // namespace postern
