#include "sandbox/project/draft.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {

bool Draft::resolve(const Recipe& recipe, Variables& variables) {
  for (const RecipeVariable& variable : recipe.variables) {
    const std::string quoted = variable.name + ".json";
    if (variables.contains(quoted)) continue;
    if (const auto value = ask(variable, variables)) define(variables, variable.name, *value);
    if (variables.contains(quoted)) continue;
    if (const auto problem = expand(trim(variable.problem), variables);
        problem && !problem->empty())
      problems.push_back(*problem);
    if (!variable.is_optional) return false;
  }
  return true;
}

void Draft::add(const Recipe& recipe, const Variables& variables) {
  policy.push_back(expand_lines(recipe.policy, variables));
  config.push_back(expand_lines(recipe.config, variables));
  const std::string lines = expand_lines(recipe.grants, variables);
  for (const auto line : split(lines, '\n')) {
    if (!line.empty()) grants.emplace_back(line);
  }
  recipes.push_back({recipe.name, variables});
}

void Draft::add_to_sandbox(std::string_view key, const std::vector<std::string>& items,
                           std::string_view what) {
  if (items.empty()) return;
  config.push_back(fmt::format("sandbox:\n  {}: {}\n", key, list_of(items)));
  grants.push_back(fmt::format("{}: {}", what, join(items, ", ")));
}

}  // namespace postern
