// What one `postern init` means to add to a project, gathered recipe by recipe.
#pragma once

#include <string>
#include <vector>

#include "sandbox/project/variables.hpp"

namespace postern {

struct AppliedRecipe {
  std::string name;
  Variables variables;
};

struct Draft {
  // Whole YAML documents, to be merged into the project's files.
  std::vector<std::string> policy;
  std::vector<std::string> config;
  std::vector<AppliedRecipe> recipes;
  // For the user to read.
  std::vector<std::string> grants;
  std::vector<std::string> problems;  // What was left out, and what to run later.
  std::vector<std::string> next_steps;

  // Asks for those of the recipe's variables that are not set. False if one that it needs has no
  // value.
  bool resolve(const Recipe& recipe, Variables& variables);
  void add(const Recipe& recipe, const Variables& variables);
  // To a list under the configuration's `sandbox`. `what` introduces the items to the user.
  void add_to_sandbox(std::string_view key, const std::vector<std::string>& items,
                      std::string_view what);
};

}  // namespace postern
