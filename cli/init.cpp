#include <algorithm>
#include <array>
#include <cstdlib>

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "sandbox/native/installation.hpp"
#include "sandbox/project/draft.hpp"
#include "sandbox/project/project.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr std::array agents{Agent{"claude", "anthropic", "api.anthropic.com", "anthropic_messages",
                                  "ANTHROPIC_API_KEY", "ANTHROPIC_API_KEY", ".claude/settings.json",
                                  R"({"env": {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}})"
                                  "\n"},
                            Agent{"codex", "openai", "api.openai.com", "openai_responses",
                                  "OPENAI_API_KEY", "CODEX_API_KEY", ".codex/config.toml",
                                  "# postern is the sandbox, and no other can be made inside it.\n"
                                  "sandbox_mode = \"danger-full-access\"\n"}};

// Without --agent, the first that is installed.
const Agent* chosen_agent(const Arguments& arguments) {
  const auto name = arguments.one("--agent");
  for (const Agent& agent : agents) {
    if (name && !iequals(*name, agent.name)) continue;
    if (confine::find_program(std::string(agent.name))) return &agent;
    if (name)
      throw std::runtime_error(
          fmt::format("{} is not on the PATH: install it first, so that its binaries can be named",
                      agent.name));
  }
  if (name)
    throw std::runtime_error(fmt::format("--agent is claude or codex, not '{:.60}'", *name));
  return nullptr;
}

// A package's launcher is a script that starts the real binary, which lies beside it.
std::vector<fs::path> agent_binaries(const Agent& agent) {
  const std::string name(agent.name);
  const fs::path launcher = fs::canonical(confine::find_program(name).value_or(name));
  std::vector<fs::path> found;
  if (contains(launcher.native(), "/node_modules/")) {
    fs::path package = launcher.parent_path();
    while (package != "/" && !fs::exists(package / "package.json")) package = package.parent_path();
    // npm keeps the binary's own package inside that one, or next to it in its scope.
    if (package.parent_path().filename().native().starts_with('@')) package = package.parent_path();
    for (const auto& entry :
         fs::recursive_directory_iterator(package == "/" ? launcher.parent_path() : package)) {
      if (entry.path().filename() == name && entry.is_regular_file() && !entry.is_symlink() &&
          confine::with_interpreters(entry.path()).size() == 1)
        found.push_back(entry.path());
    }
  }
  if (found.empty()) found = binaries_of(name);
  // An agent that updates itself moves this link, and a policy's paths follow links.
  if (const auto link = confine::find_program(name);
      link && found.front() == launcher && *link != launcher)
    found.push_back(*link);
  return found;
}

std::optional<std::string> chosen_repository(const Arguments& arguments) {
  const auto given = arguments.one("--repo");
  if (!given) return std::nullopt;
  std::string_view text = trim(*given);
  for (const std::string_view start : {"https://github.com/", "git@github.com:", "github.com/"}) {
    if (text.starts_with(start)) text.remove_prefix(start.size());
  }
  for (const std::string_view end : {"/", ".git"}) {
    if (text.ends_with(end)) text.remove_suffix(end.size());
  }
  const auto is_name = [](std::string_view part) {
    return part.find_first_not_of('.') != std::string_view::npos && is_alnum_or(part, "-_.");
  };
  if (!is_name(cut(text, '/').first) || !is_name(cut(text, '/').second))
    throw std::runtime_error(
        fmt::format("--repo is a GitHub repository's OWNER/NAME, not '{:.100}'", *given));
  return std::string(text);
}

void furnish_home(const fs::path& home, const Wishes& wishes) {
  if (wishes.agent != nullptr)
    write_new_file(home, wishes.agent->settings_file, wishes.agent->settings);
  for (const Registry& registry : wishes.registries) {
    if (!registry.settings_file.empty())
      write_new_file(home, registry.settings_file, registry.settings);
  }
}

void report(const Project& project, const Wishes& wishes, const FirstFiles& files) {
  fmt::print("Wrote {}\n  and {}\nIn {}, they grant:\n", printable(project.policy_file().native()),
             printable(project.config_file().native()), printable(project.folder.native()));
  for (const auto& grant : files.grants) fmt::print("  {}\n", printable(grant));
  if (wishes.repository && !confine::find_program("gh"))
    fmt::print("Install gh and run `gh auth login`, or change the source of GH_TOKEN.\n");
  if (wishes.agent != nullptr &&
      secure_getenv(std::string(wishes.agent->key_variable).c_str()) == nullptr)
    fmt::print("Set {} first.\n", wishes.agent->key_variable);
  fmt::print("Next: postern run -- {}\n", wishes.agent != nullptr ? wishes.agent->name : "COMMAND");
}

int init(const Arguments& arguments) {
  const Project project{fs::current_path()};
  Wishes wishes{.folder = project.folder,
                .agent = chosen_agent(arguments),
                .repository = chosen_repository(arguments)};
  for (const auto& file : {project.policy_file(), project.config_file()}) {
    if (!fs::exists(fs::symlink_status(file))) continue;
    fmt::print(stderr,
               "postern: {} exists, and nothing was changed; edit it, or remove its folder to "
               "start again\n",
               printable(file.native()));
    return exit_no;
  }
  if (wishes.agent != nullptr) wishes.agent_binaries = agent_binaries(*wishes.agent);
  const fs::path home = project.open_home(state_dir_of(arguments));
  // The project's own files, which an agent may have written, must not choose the registries.
  fs::current_path("/");
  wishes.registries = find_registries();
  const FirstFiles files = draft_first_files(wishes);
  const fs::path folder = project.config_file().parent_path();
  make_private_folder(folder);
  write_new_file(folder, project.policy_file().filename(), files.policy);
  write_new_file(folder, project.config_file().filename(), files.config);
  furnish_home(home, wishes);
  report(project, wishes, files);
  return exit_yes;
}

}  // namespace

Command init_command() {
  return {"init",
          "Write a first policy and configuration for this folder, for `run`",
          "postern init --agent claude --repo acme/app",
          {{"--agent", "NAME", "claude or codex [the one that is installed]"},
           {"--repo", "OWNER/NAME", "A GitHub repository to fetch from and push to"}},
          init};
}

}  // namespace postern
