#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "config/load_recipe.hpp"
#include "sandbox/project/agents.hpp"
#include "sandbox/project/binaries.hpp"
#include "sandbox/project/home.hpp"
#include "sandbox/project/registries.hpp"
#include "sandbox/project/repository.hpp"
#include "sandbox/project/setup.hpp"
#include "sandbox/project/survey.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

// A repository is one project, from whichever of its folders. A repository of its own, below
// another project, becomes a project too.
Project chosen_project() {
  const Project here{fs::current_path()};
  const Project around = Project::around(here.folder);
  return fs::exists(around.folder / ".git") && !fs::is_directory(here.folder / ".git") ? around
                                                                                       : here;
}

// Without --agent, those that the project has, or for a new one the first that is installed.
std::vector<const Recipe*> chosen_agents(const Arguments& arguments, const Project& project) {
  std::vector<const Recipe*> agents;
  const auto add = [&](const Recipe* recipe) {
    if (recipe != nullptr && recipe->kind == Recipe::Kind::agent &&
        std::ranges::count(agents, recipe) == 0)
      agents.push_back(recipe);
  };
  for (const auto& name : arguments.all("--agent")) add(&agent_named(name));
  if (!agents.empty()) return agents;
  for (const auto& applied : applied_recipes(project)) add(find_recipe(applied.name));
  if (!project.is_set_up()) add(first_installed_agent());
  return agents;
}

void report(const Project& project, const Draft& draft, bool is_new, bool has_changed) {
  const std::string_view verb = is_new ? "Wrote" : has_changed ? "Added to" : "Nothing to add to";
  fmt::print("{} {}\n  and {}\n", verb, printable(project.policy_file().native()),
             printable(project.config_file().native()));
  if (has_changed) {
    fmt::print("In {}, they grant:\n", printable(project.folder.native()));
    if (is_new)
      fmt::print(
          "  files: read the system's folders; write the working folder, a private /tmp and a "
          "private home\n");
    for (const auto& grant : draft.grants) fmt::print("  {}\n", printable(grant));
  }
  std::fflush(stdout);
  for (const auto& problem : draft.problems)
    fmt::print(stderr, "postern: {}\n", printable(problem));
  for (const auto& step : draft.next_steps) fmt::print("{}\n", printable(step));
}

int init(const Arguments& arguments) {
  const Project project = chosen_project();
  const bool is_new = !project.is_set_up();
  const auto agents = chosen_agents(arguments, project);
  std::vector<RepositoryName> repositories;
  for (const auto& given : arguments.all("--repo"))
    repositories.push_back(RepositoryName::parse(given));
  const bool is_untouched = is_new && !has_been_run(project.open_home(state_dir_of(arguments)));

  // The project's own files, which an agent may have written, must not change a tool's answers.
  fs::current_path("/");
  Draft draft;
  for (const Recipe* agent : agents) add_agent(*agent, arguments.has("--in-image"), draft);
  for (const auto& repository : repositories) add_repository(repository, draft);
  add_registries(draft);
  survey_project(project.folder, is_untouched, draft);
  survey_desktop(project.folder, draft);
  report(project, draft, is_new, write_setup(project, draft));
  if (!load_and_report({{"--config", {project.config_file()}}})) return exit_usage;
  const auto next = std::ranges::find_if(agents, [](auto* agent) { return is_installed(*agent); });
  if (arguments.has("--in-image") && !agents.empty()) {
    fmt::print("Next: postern run --backend podman --image IMAGE -- {}\n",
               agents.front()->commands.front());
    return exit_yes;
  }
  fmt::print("Next: postern run -- {}\n",
             next == agents.end() ? "COMMAND" : (*next)->commands.front());
  return exit_yes;
}

}  // namespace

Command init_command() {
  using enum Option::Count;
  return {
      "init",
      "Write a policy and configuration for this folder, for `run`, or add to them",
      "postern init --agent claude --repo acme/app",
      {{"--agent", "NAME", agent_names() + "; repeatable [the one that is installed]", any},
       {"--in-image", "", "The agents are in a container's image, and need not be installed here"},
       {"--repo", "OWNER/NAME", "A GitHub repository to fetch from and push to; repeatable", any}},
      init};
}

}  // namespace postern
