// Policies that must allow a request too: the key `ceiling`, and the machine's own.
#pragma once

#include "config/field.hpp"
#include "config/snapshot.hpp"

namespace postern {

// Under `postern run`, its files in /etc/postern/. No flag or variable moves them, since they are
// to hold whatever a project says.
std::vector<std::filesystem::path> system_ceiling(const Settings& settings,
                                                  Diagnostics& diagnostics);

// An empty value, as a template may leave, must not lift the ceiling unnoticed.
void check_ceiling_is_named(const Field& field);

void warn_of_audited_ceilings(const std::vector<Workload>& workloads, Diagnostics& diagnostics);

}  // namespace postern
