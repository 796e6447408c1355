// How a policy names a recipe's programs, so that the names outlast an update.
#pragma once

#include <string>
#include <vector>

#include "config/recipe.hpp"

namespace postern {

// Whether one of its commands is on the PATH.
bool is_installed(const Recipe& recipe);

// For a `binaries` list: what its commands are when they run, and then the recipe's own patterns.
std::vector<std::string> binaries_of(const Recipe& recipe);

}  // namespace postern
