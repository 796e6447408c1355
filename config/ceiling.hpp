// Policies that must allow a request too: the key `ceiling`, and the machine's own.
#pragma once

#include "config/snapshot.hpp"

namespace postern {

// Gives each workload the top-level ceiling, its own and, under `postern run`, the one in
// /etc/postern/. One that has an error is left out.
void load_ceilings(const Settings& settings, std::vector<Workload>& workloads,
                   Diagnostics& diagnostics);

}  // namespace postern
