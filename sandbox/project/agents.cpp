#include "sandbox/project/agents.hpp"

#include <cstdlib>
#include <stdexcept>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/load_recipe.hpp"
#include "sandbox/project/agent_installation.hpp"
#include "sandbox/project/binaries.hpp"

namespace postern {

std::string agent_names() {
  std::vector<std::string> names;
  for (const Recipe& recipe : builtin_recipes()) {
    if (recipe.kind == Recipe::Kind::agent) names.push_back(recipe.name);
  }
  const std::string last = names.back();
  names.pop_back();
  return join(names, ", ") + " or " + last;
}

const Recipe& agent_named(std::string_view name) {
  const Recipe* recipe = find_recipe(lowercase(trim(name)));
  if (recipe == nullptr || recipe->kind != Recipe::Kind::agent)
    throw std::runtime_error(fmt::format("--agent is {}, not '{:.60}'", agent_names(), name));
  return *recipe;
}

const Recipe* first_installed_agent() {
  for (const Recipe& recipe : builtin_recipes()) {
    if (recipe.kind == Recipe::Kind::agent && is_installed(recipe)) return &recipe;
  }
  return nullptr;
}

bool has_variable(const std::string& name) {
  const char* value = secure_getenv(name.c_str());
  return value != nullptr && *value != '\0';
}

void add_agent(const Recipe& recipe, bool is_in_image, Draft& draft) {
  if (!is_in_image && !is_installed(recipe)) {
    draft.problems.push_back(
        fmt::format("{} is not on the PATH. Install it, then run: postern init --agent {}. If only "
                    "a container's image has it, add --in-image",
                    recipe.commands.front(), recipe.name));
    return;
  }
  const AgentInstallation installation = find_installation(recipe);
  std::vector<std::string> binaries = installation.binaries;
  for (const std::string& pattern : recipe.image_binaries) {
    if (std::ranges::count(binaries, pattern) == 0) binaries.push_back(pattern);
  }
  Variables variables{
      {"binaries", list_of(binaries)},
      {"callers",
       fmt::format("{}its copy in an image",
                   is_installed(recipe) ? list_of(installation.binaries) + " or " : "")}};
  if (!draft.resolve(recipe, variables)) return;
  draft.add(recipe, variables);
  draft.add_to_sandbox("read", installation.read, "reading " + recipe.title + "'s installation");
  if (!recipe.keys.empty() && std::ranges::none_of(recipe.keys, has_variable))
    draft.next_steps.push_back(
        fmt::format("Set {} for {}{}.", join(recipe.keys, " or "), recipe.title,
                    contains(recipe.config, "{login:") ? ", or log in inside the sandbox" : ""));
}

}  // namespace postern
