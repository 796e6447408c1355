// What an answer would add to the authority report.
#pragma once

#include <memory>
#include <vector>

#include "advisor/authority/report.hpp"
#include "filters/approvals/model.hpp"

namespace postern::console {

// The ways out that the question's scopes would open, were they rules. Throws std::runtime_error,
// which says why, if no rule can stand for them.
std::vector<authority::Way> ways_opened_by(const approvals::Question& question,
                                           const std::shared_ptr<const Snapshot>& snapshot,
                                           const Workload& workload);

}  // namespace postern::console
