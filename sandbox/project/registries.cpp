#include "sandbox/project/registries.hpp"

#include <algorithm>
#include <future>

#include "base/text.hpp"
#include "config/load_recipe.hpp"
#include "sandbox/native/installation.hpp"
#include "sandbox/project/agent_installation.hpp"
#include "sandbox/project/answers.hpp"
#include "sandbox/project/binaries.hpp"

namespace postern {
namespace {

// A shell in a script's first line is not what makes the requests, and every program that it starts
// would have its grants.
std::vector<std::string> programs_of(const Recipe& recipe) {
  auto binaries = find_installation(recipe).binaries;
  std::erase_if(binaries, [](const std::string& path) {
    return list_has("sh, bash, dash, zsh, busybox, env", path.substr(path.rfind('/') + 1));
  });
  return binaries;
}

Draft draft_of(const Recipe& recipe) {
  const auto command = std::ranges::find_if(
      recipe.commands, [](const auto& name) { return confine::find_program(name).has_value(); });
  Answers answers({{"binaries", list_of(programs_of(recipe))}, {"command", *command}});
  const bool is_complete = std::ranges::all_of(recipe.variables, [&](const auto& variable) {
    return answers.ask(variable) || variable.is_optional;
  });
  Draft draft{.problems = {answers.problems().begin(), answers.problems().end()}};
  if (!is_complete) return draft;
  draft.recipes.push_back({recipe.name, answers.variables()});
  const std::string grants = answers.expand_blocks(recipe.grants);
  for (const auto line : split(grants, '\n')) {
    if (!line.empty()) draft.grants.emplace_back(line);
  }
  if (draft.grants.empty()) return draft;
  draft.policy.push_back(answers.expand_blocks(recipe.policy));
  // Its only key may have been left with nothing under it.
  const std::string config = answers.expand_blocks(recipe.config);
  if (!trim(config).ends_with(':')) draft.config.push_back(config);
  return draft;
}

template <class Item>
void append(std::vector<Item>& all, const std::vector<Item>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

}  // namespace

void add_registries(Draft& draft) {
  // At once, since each may wait for an index that does not answer.
  std::vector<std::future<Draft>> drafts;
  for (const Recipe& recipe : builtin_recipes()) {
    if (recipe.kind == Recipe::Kind::registry && is_installed(recipe))
      drafts.push_back(std::async(std::launch::async, draft_of, std::cref(recipe)));
  }
  for (auto& pending : drafts) {
    const Draft one = pending.get();
    append(draft.policy, one.policy);
    append(draft.config, one.config);
    append(draft.recipes, one.recipes);
    append(draft.grants, one.grants);
    for (const auto& problem : one.problems) {
      if (std::ranges::count(draft.problems, problem) == 0) draft.problems.push_back(problem);
    }
  }
}

}  // namespace postern
