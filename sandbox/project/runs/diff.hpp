// What one run changed, and the words for it. All of the texts are printable.
#pragma once

#include <string>

#include "sandbox/project/runs/history.hpp"

namespace postern::runs {

// A run that has no end yet is compared with the files as they are now.
struct Diff {
  // Throws std::runtime_error.
  Diff(History& history, const Record& run);
  Diff(const Diff&) = delete;
  Diff& operator=(const Diff&) = delete;

  checkpoint::Checkpoint before;
  checkpoint::Checkpoint after;
  checkpoint::Changes changes;  // It points into those.
};

std::string shown_name(const checkpoint::FileChange& change, const Record& run);
bool is_kept(const checkpoint::FileChange& change);
// What the hunks do not show, such as a new mode. It may be empty.
std::string remark_on(const checkpoint::FileChange& change);
std::string shown_ref(const std::string& value);

}  // namespace postern::runs
