#pragma once

#include <functional>

#include "sandbox/project/checkpoint/checkpoint.hpp"

namespace postern::checkpoint {

// The worktree around a folder, or else the folder itself. A repository that holds the whole home
// does not count. `is_writable` says whether the sandbox can change a path.
Scope scope_around(const fs::path& working_folder, const fs::path& home,
                   const std::function<bool(const fs::path&)>& is_writable);

}  // namespace postern::checkpoint
