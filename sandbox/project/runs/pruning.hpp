// The limits on what is kept of old runs. docs/reference/runs.md states them.
#pragma once

#include "sandbox/project/runs/history.hpp"

namespace postern::runs {

void prune_runs(History& history);
// The logs of every project, and the histories of projects that are no longer used.
void prune_state_folder(const fs::path& state_dir);

}  // namespace postern::runs
