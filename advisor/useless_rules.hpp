// What a policy allows in vain, because a ceiling does not.
#pragma once

#include "config/snapshot.hpp"

namespace postern {

// It warns only where it is sure that no request gets through by an endpoint or a rule.
void warn_of_useless_rules(const Snapshot& snapshot, Diagnostics& diagnostics);

}  // namespace postern
