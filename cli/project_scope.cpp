#include "cli/project_scope.hpp"

#include <thread>

#include "proxy/control/socket.hpp"

namespace postern {
namespace {

constexpr std::chrono::milliseconds retry_interval{20};
constexpr std::chrono::seconds start_timeout{30};

}  // namespace

std::optional<Project> project_here() {
  try {
    user_config_dir();
    return Project::around(std::filesystem::current_path());
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

std::vector<IndexedRun> ProjectScope::running() const {
  auto all = runs();
  std::erase_if(all, [](const IndexedRun& run) { return !run.is_running(); });
  return all;
}

std::optional<ProjectScope> project_scope(const Arguments& arguments, Wanted wanted) {
  const auto project = project_here();
  if (!project || arguments.has("--name")) return std::nullopt;
  Flags flags = arguments.flags;
  flags.erase("--policy");
  // A project's files may be broken just now, and its sandboxes must still be found.
  Diagnostics ignored;
  ProjectScope scope{*project, load_settings(with_project_files(flags), ignored).state_dir};
  // `run` works in a folder that was never set up, too.
  for (auto above = scope; !project->is_set_up() && above.project.folder != "/";
       above.project.folder = above.project.folder.parent_path()) {
    if (above.runs().empty()) continue;
    scope = above;
    break;
  }
  const bool has_wanted = !(wanted == Wanted::any_run ? scope.runs() : scope.running()).empty();
  const bool is_implied =
      project->is_set_up() && !arguments.has("--config") && !arguments.has("--state-dir");
  if (has_wanted && is_implied) return scope;
  if ((!has_wanted && !is_implied) || is_listening(state_dir_of(arguments))) return std::nullopt;
  return scope;
}

std::optional<bool> ask_sandbox(const IndexedRun& run, std::string_view word,
                                const std::function<void(std::string_view)>& on_line) {
  const auto deadline = std::chrono::steady_clock::now() + start_timeout;
  while (run.is_running()) {
    if (is_listening(run.control_dir()) || std::chrono::steady_clock::now() > deadline) {
      try {
        return ask_server(run.control_dir(), word, on_line);
      } catch (const ServerSuspended&) {
        throw;
      } catch (const std::runtime_error&) {
        // One that is ending closes its socket before it gives up its lock.
        if (std::chrono::steady_clock::now() > deadline) throw;
      }
    }
    std::this_thread::sleep_for(retry_interval);
  }
  return std::nullopt;
}

}  // namespace postern
