#include "sandbox/project/home.hpp"

#include "config/load_recipe.hpp"
#include "sandbox/project/setup.hpp"

namespace postern {

void seed_home(const Project& project, const std::filesystem::path& home) {
  for (const auto& [name, variables] : applied_recipes(project)) {
    const Recipe* recipe = find_recipe(name);
    if (recipe == nullptr) continue;
    for (const HomeFile& file : recipe->home) {
      const auto text = expand_lines(file.set.empty() ? file.defaults : file.set, variables);
      if (!text.empty()) write_new_file(home, file.path, text);
    }
  }
}

}  // namespace postern
