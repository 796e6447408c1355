// A policy as its own workload may read it.
#pragma once

#include <string>

#include "policy/policy.hpp"

namespace postern::policy_local {

// YAML with the entries, their endpoints and their rules. It is written afresh, so it has no
// comment, no file's name, no address range and nothing of credentials or of the file system.
std::string policy_text(const Policy& policy);

}  // namespace postern::policy_local
