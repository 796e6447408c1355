#include "cli/reload.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/project_scope.hpp"
#include "cli/sandbox_name.hpp"
#include "proxy/control/socket.hpp"

namespace postern {
namespace {

bool report(bool is_applied, std::string_view text) {
  if (is_applied) {
    fmt::print("{}reloaded\n", text);
  } else {
    fmt::print(stderr, "{}not reloaded: what was in force stays so\n", text);
  }
  return is_applied;
}

int reload(const Arguments& arguments) {
  if (const auto scope = project_scope(arguments, Wanted::running_sandbox)) {
    const auto running = scope->running();
    if (running.empty()) {
      throw std::runtime_error(
          fmt::format("no sandbox is running in {}; the next `postern run` reads the files anew",
                      scope->project.folder.string()));
    }
    return reload_sandboxes(running) ? exit_yes : exit_no;
  }
  std::string text;
  std::string last;
  bool is_applied = false;
  do {
    text.clear();
    last.clear();
    is_applied = ask_server(control_dir_of(arguments), "reload",
                            [&](std::string_view line) { text.append(last = line).append("\n"); });
  } while (!is_applied && last == ask_again);
  if (is_applied || !last.starts_with(reloaded_in_part))
    return report(is_applied, text) ? exit_yes : exit_no;
  fmt::print(stderr, "{}", text);
  return exit_no;
}

}  // namespace

bool reload_sandboxes(const std::vector<IndexedRun>& runs) {
  bool is_whole = true;
  std::size_t number = 0;
  for (const IndexedRun& run : runs) {
    std::string text =
        runs.size() == 1 ? "" : fmt::format("sandbox {} of {}:\n", ++number, runs.size());
    try {
      const auto is_applied = ask_sandbox(
          run, "reload", [&](std::string_view line) { text.append(line).append("\n"); });
      if (is_applied) {
        is_whole &= report(*is_applied, text);
      } else {
        fmt::print("{}the sandbox has ended meanwhile\n", text);
      }
    } catch (const ServerSuspended&) {
      fmt::print("{}the sandbox is suspended, and reloads when it is resumed\n", text);
    } catch (const std::runtime_error& error) {
      is_whole &= report(false, text + printable(error.what()) + "\n");
    }
    std::fflush(stdout);
  }
  return is_whole;
}

Command reload_command() {
  return {"reload",
          "Have the project's sandboxes, or the server, read their files again",
          "postern reload",
          {config_option(), state_dir_option(), name_option()},
          reload};
}

}  // namespace postern
