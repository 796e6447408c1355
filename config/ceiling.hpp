// Policies that must allow a request too: the key `ceiling`, and the machine's own.
#pragma once

#include "config/snapshot.hpp"

namespace postern {

// Under `postern run`, its files in /etc/postern/. No flag or variable moves them, since they are
// to hold whatever a project says.
std::vector<std::filesystem::path> system_ceiling(const Settings& settings,
                                                  Diagnostics& diagnostics);

void warn_of_audited_ceilings(const std::vector<Workload>& workloads, Diagnostics& diagnostics);

}  // namespace postern
