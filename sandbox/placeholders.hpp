// The variables through which a workload uses its credentials.
#pragma once

#include "sandbox/environment.hpp"

namespace postern {

// A placeholder under each credential's name, what AWS's SDKs read, and git's configuration.
Environment placeholder_environment(const Workload& workload);

// Those of its variables whose credential comes from a variable that this process lacks. An agent
// that saw a placeholder in one would prefer it to its login.
std::vector<std::string> variables_without_value(const Workload& workload);

}  // namespace postern
