#include "sandbox/project/runs/undo.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/run_history.hpp"
#include "proxy/runs/report.hpp"

namespace postern {
namespace {

void print_outcome(const runs::UndoResult& result) {
  if (!result.record) {
    fmt::print("There is nothing to put back from run {}.\n", result.undone);
    return;
  }
  const runs::Record& record = *result.record;
  fmt::print("{} run {} in {}: {}{}\n", result.failures.empty() ? "Undid" : "Partly undid",
             result.undone, printable(record.scope.root), counted(record.files_changed, "file"),
             record.refs_changed.empty() ? "" : "; " + first_few(record.refs_changed));
  if (result.later_edits > 0) {
    fmt::print("That includes {} changed after the run.\n", counted(result.later_edits, "file"));
  }
  fmt::print("To take this back: postern undo {}\n", record.number);
  for (const auto& warning : warnings_of(record))
    fmt::print(stderr, "postern: warning: {}\n", warning);
}

int undo_run(const Arguments& arguments) {
  auto history = open_history(arguments);
  const runs::Record* chosen = named_run(history.get(), arguments);
  const runs::Record& last = chosen == nullptr
                                 ? last_run(history.get())
                                 : *runs::last_run_around(history->records(), chosen->scope.root);
  const auto result = runs::undo(*history, last, chosen);
  history.reset();
  print_outcome(result);
  for (const auto& note : result.notes) fmt::print("{}\n", printable(note));
  if (result.failures.empty()) return exit_yes;
  fmt::print(stderr, "postern: {}\nOnce that is mended, run postern undo {} again.\n",
             first_few(result.failures), result.undone);
  return exit_usage;
}

}  // namespace

Command undo_command() {
  return {"undo",
          "Put the files and the repository back as they were before a run",
          "postern undo",
          {run_option(), config_option(), state_dir_option()},
          undo_run};
}

}  // namespace postern
