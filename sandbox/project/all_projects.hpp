#pragma once

#include <vector>

#include "sandbox/project/project.hpp"

namespace postern {

// Those that `postern init` has set up, and whose folders are still there. None without a home.
std::vector<Project> set_up_projects();

}  // namespace postern
