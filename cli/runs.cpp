#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/run_history.hpp"
#include "proxy/runs/report.hpp"

namespace postern {
namespace {

int list_runs(const Arguments& arguments) {
  std::vector<runs::Record> records;
  // A slow reader of the list must not hold up a run.
  if (const auto history = open_history(arguments)) records = history->records();
  if (records.empty() && !arguments.has("--json"))
    fmt::print(stderr, "This project has had no runs.\n");
  const runs::Record* last = runs::last_run_around(records, std::filesystem::current_path());
  for (const auto& run : records) {
    if (arguments.has("--json")) {
      fmt::print("{}\n", json_of(run));
      continue;
    }
    fmt::print("{}\n", headline_of(run));
    if (last == nullptr || run.scope.root != last->scope.root)
      fmt::print("  {:<9} {}\n", "in", printable(run.scope.root));
    fmt::print("{}", details_of(run, true));
    for (const auto& warning : warnings_of(run)) fmt::print("  {:<9} {}\n", "warning", warning);
  }
  return exit_yes;
}

}  // namespace

Command runs_command() {
  return {"runs",
          "List this project's runs, and what each did",
          "postern runs",
          {{"--json", "", "One JSON object a line"}, config_option(), state_dir_option()},
          list_runs};
}

}  // namespace postern
