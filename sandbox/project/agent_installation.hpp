// Finds an agent behind whatever its installer put on the PATH: a link, a script or a shim.
#pragma once

#include <string>
#include <vector>

#include "config/recipe.hpp"

namespace postern {

struct AgentInstallation {
  std::vector<std::string> binaries;  // For a policy. They also fit its later versions.
  std::vector<std::string> read;      // What its launcher script starts.
};

AgentInstallation find_installation(const Recipe& recipe);

}  // namespace postern
