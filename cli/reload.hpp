// Reloads, for `reload` and for the commands that write a policy.
#pragma once

#include "sandbox/project/run_index.hpp"

namespace postern {

// Prints what each says. False if one has refused the files, or could not be asked.
bool reload_sandboxes(const std::vector<IndexedRun>& runs);

}  // namespace postern
