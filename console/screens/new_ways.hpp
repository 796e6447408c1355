// What an answer would add to the authority report.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "advisor/authority/report.hpp"
#include "filters/approvals/model.hpp"

namespace postern::console {

struct NewWays {
  std::string rule;  // The YAML that stands for the question's scopes.
  std::vector<authority::Way> ways;
};

// Throws std::runtime_error, which says why, if no rule can stand for them.
NewWays ways_opened_by(const approvals::Question& question,
                       const std::shared_ptr<const Snapshot>& snapshot, const Workload& workload);

}  // namespace postern::console
