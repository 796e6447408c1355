#pragma once

#include "config/snapshot.hpp"
#include "filters/policy_local/proposal.hpp"

namespace postern::policy_local {

// Nobody is asked for what a ceiling is sure to refuse. A rule of which nothing is left is
// rejected.
void keep_under_ceilings(Proposal& proposal, const Workload& workload);

}  // namespace postern::policy_local
