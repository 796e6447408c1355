#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "sandbox/project/agents.hpp"
#include "sandbox/project/home.hpp"
#include "sandbox/project/registries.hpp"
#include "sandbox/project/repository.hpp"
#include "sandbox/project/setup.hpp"
#include "sandbox/project/survey.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

// Without --agent, a new project gets the first that is installed.
std::vector<const Recipe*> chosen_agents(const Arguments& arguments, const Project& project) {
  std::vector<const Recipe*> agents;
  for (const auto& name : arguments.all("--agent")) agents.push_back(&agent_named(name));
  if (!agents.empty() || project.is_set_up()) return agents;
  if (const Recipe* installed = first_installed_agent()) agents.push_back(installed);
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
  const Project project{fs::current_path()};
  const bool is_new = !project.is_set_up();
  const auto agents = chosen_agents(arguments, project);
  std::vector<RepositoryName> repositories;
  for (const auto& given : arguments.all("--repo"))
    repositories.push_back(RepositoryName::parse(given));
  const bool is_untouched = is_new && !has_been_run(project.open_home(state_dir_of(arguments)));

  // The project's own files, which an agent may have written, must not change a tool's answers.
  fs::current_path("/");
  Draft draft;
  for (const Recipe* agent : agents) add_agent(*agent, draft);
  for (const auto& repository : repositories) add_repository(repository, draft);
  add_registries(draft);
  survey_project(project.folder, is_untouched, draft);
  report(project, draft, is_new, write_setup(project, draft));
  fmt::print("Next: postern run -- {}\n",
             agents.empty() ? "COMMAND" : agents.front()->commands.front());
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
       {"--repo", "OWNER/NAME", "A GitHub repository to fetch from and push to; repeatable", any}},
      init};
}

}  // namespace postern
