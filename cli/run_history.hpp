// How `runs`, `diff` and `undo` find a project's runs.
#pragma once

#include "cli/command.hpp"
#include "sandbox/project/runs/history.hpp"

namespace postern {

Option run_option();

// That of the working folder's project. Null if it has had no run.
std::unique_ptr<runs::History> open_history(const Arguments& arguments);

// These throw std::runtime_error if there is no such run.
const runs::Record& last_run(const runs::History* history);
// Null if the arguments name none.
const runs::Record* named_run(const runs::History* history, const Arguments& arguments);

}  // namespace postern
