// The parts of a report that come from the configuration: model routes, and the sandbox.
#pragma once

#include <memory>
#include <vector>

#include "advisor/authority/report.hpp"

namespace postern::authority {

std::vector<Way> configured_ways(const std::shared_ptr<const Snapshot>& snapshot,
                                 const Workload& workload);

// The files, variables and ports that `postern run` would give the workload.
std::vector<Readable> local_sources(const Settings& settings, const Workload& workload);

}  // namespace postern::authority
