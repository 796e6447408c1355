// The taints under which `explain` and `test` decide.
#pragma once

#include "cli/command.hpp"

namespace postern {

Option taint_option();
// Those of --taint. Throws std::runtime_error.
TaintSet assumed_taints(const Arguments& arguments);
// A misspelt taint closes everything, so a case that expects `deny` would pass by it.
void warn_of_unknown_taints(const TaintSet& taints, const Workload& workload, const Source& source,
                            Diagnostics& diagnostics);

}  // namespace postern
