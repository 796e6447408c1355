#include "cli/run_history.hpp"

#include <ranges>

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {

namespace fs = std::filesystem;

Option run_option() {
  return {"run", "RUN", "A number that `postern runs` lists [this worktree's last run]"};
}

std::unique_ptr<runs::History> open_history(const Arguments& arguments) {
  const fs::path here = fs::current_path();
  const Project project = Project::around(here);
  Arguments settings;
  for (const char* name : {"--config", "--state-dir"}) {
    if (arguments.has(name)) settings.flags[name] = arguments.all(name);
  }
  if (!arguments.has("--config") && project.is_set_up())
    settings.flags["--config"] = {project.config_file()};
  const fs::path folder = runs::find_history(state_dir_of(settings), project, here);
  if (folder.empty()) return nullptr;
  const auto records = runs::read_records(folder);
  const runs::Record* last = runs::last_run_around(records, here);
  auto history =
      std::make_unique<runs::History>(folder, last != nullptr ? fs::path(last->scope.root) : here);
  history->close_killed_runs();
  return history;
}

const runs::Record& last_run(const runs::History* history) {
  if (history != nullptr) {
    const fs::path here = fs::current_path();
    if (const auto* last = runs::last_run_around(history->records(), here)) return *last;
    // A project in no repository, whose runs began in its subfolders.
    for (const auto& record : history->records() | std::views::reverse) {
      if (is_within(record.scope.root, here.native())) return record;
    }
  }
  throw std::runtime_error("there has been no run in this folder");
}

const runs::Record* named_run(const runs::History* history, const Arguments& arguments) {
  const auto word = arguments.one("run");
  if (!word) return nullptr;
  const auto number = parse_unsigned(*word);
  const runs::Record* found =
      history != nullptr && number ? history->find(static_cast<std::int64_t>(*number)) : nullptr;
  if (found == nullptr)
    throw std::runtime_error(
        fmt::format("there is no run '{:.40}'; postern runs lists them", *word));
  return found;
}

}  // namespace postern
