#include "sandbox/project/registries.hpp"

#include "config/load_recipe.hpp"
#include "sandbox/project/binaries.hpp"

namespace postern {

void add_registries(Draft& draft) {
  for (const Recipe& recipe : builtin_recipes()) {
    if (recipe.kind != Recipe::Kind::registry || !is_installed(recipe)) continue;
    Variables variables{{"binaries", list_of(binaries_of(recipe))}};
    if (draft.resolve(recipe, variables)) draft.add(recipe, variables);
  }
}

}  // namespace postern
