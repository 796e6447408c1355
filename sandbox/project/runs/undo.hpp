#pragma once

#include "sandbox/project/runs/history.hpp"

namespace postern::runs {

struct UndoResult {
  std::int64_t undone = 0;
  std::optional<Record> record;  // The undo's own. None if there was nothing to do.
  std::size_t later_edits = 0;   // Files that it put back although they changed after the run.
  // Not yet printable.
  std::vector<std::string> notes;
  std::vector<std::string> failures;
};

// Saves the files as they are, and puts them back as they were before the run. Without `chosen`
// it is `last`, or if that is an undo that was interrupted, the run that it was undoing.
// Throws std::runtime_error before it has changed anything.
UndoResult undo(History& history, const Record& last, const Record* chosen);

// Throws std::runtime_error, which says why, for a run without one.
checkpoint::Checkpoint start_of(const History& history, const Record& run);

}  // namespace postern::runs
