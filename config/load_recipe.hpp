// From the files of config/recipes/, which are built into the program, to Recipes.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "config/diagnostics.hpp"
#include "config/recipe.hpp"

namespace postern {

// Nothing after an error.
std::optional<Recipe> parse_recipe(std::string_view name, std::string_view text,
                                   Diagnostics& diagnostics);

// In the order of their names. Throws std::runtime_error if one has a mistake.
const std::vector<Recipe>& builtin_recipes();
// Null if there is none.
const Recipe* find_recipe(std::string_view name);

}  // namespace postern
