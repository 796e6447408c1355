// What git on the host would run, or take orders from, in a folder that the sandbox can write.
#pragma once

#include <vector>

#include "sandbox/native/system.hpp"

namespace postern::confine {

// The hooks and configuration of the repository at `folder`, and of its submodules and worktrees.
// A missing folder of hooks is made, so that there is something to hold.
std::vector<fs::path> git_controls(const fs::path& folder);

// A `commondir` file sends git to another folder for both. One that does not exist cannot be made
// read-only, so this renames those that are not among `before`, and returns them.
std::vector<fs::path> disarm_new_git_controls(const std::vector<fs::path>& before);

}  // namespace postern::confine
