#include "sandbox/project/repository.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/load_recipe.hpp"
#include "sandbox/native/installation.hpp"
#include "sandbox/project/binaries.hpp"

namespace postern {

RepositoryName RepositoryName::parse(std::string_view given) {
  std::string_view text = trim(given);
  for (const std::string_view start : {"https://github.com/", "git@github.com:", "github.com/"}) {
    if (text.starts_with(start)) text.remove_prefix(start.size());
  }
  for (const std::string_view end : {"/", ".git"}) {
    if (text.ends_with(end)) text.remove_suffix(end.size());
  }
  const auto is_name = [](std::string_view part) {
    return part.find_first_not_of('.') != std::string_view::npos && is_alnum_or(part, "-_.");
  };
  const auto [owner, name] = cut(text, '/');
  if (!is_name(owner) || !is_name(name))
    throw std::runtime_error(
        fmt::format("--repo is a GitHub repository's OWNER/NAME, not '{:.100}'", given));
  return {std::string(owner), std::string(name)};
}

void add_repository(const RepositoryName& repository, Draft& draft) {
  const Recipe& recipe = *find_recipe("github");
  Variables variables{{"binaries", list_of(binaries_of(recipe))}};
  define(variables, "owner", repository.owner);
  define(variables, "name", repository.name);
  if (!confine::find_program("gh"))
    draft.problems.emplace_back(
        "Install gh and run `gh auth login`, or change the source of GH_TOKEN.");
  if (draft.resolve(recipe, variables)) draft.add(recipe, variables);
}

}  // namespace postern
