// What `postern run` says of the project's taints.
#pragma once

#include <string>
#include <vector>

#include "config/snapshot.hpp"

namespace postern {

// A sentence for each that a response has given it, and for the ports that they close. Throws
// std::runtime_error if the file is damaged.
std::vector<std::string> describe_taints(const Settings& settings);

}  // namespace postern
