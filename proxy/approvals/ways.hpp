// The ways out that the answer to a question would open, as `postern authority` lists them.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "advisor/authority/report.hpp"
#include "filters/approvals/model.hpp"

namespace postern::approvals {

// Throws std::runtime_error if it cannot tell.
std::vector<authority::Way> ways_opened_by(const Question& question,
                                           const std::shared_ptr<const Snapshot>& snapshot,
                                           const Workload& workload);

// It reads each configuration once, so keep it no longer than one listing.
class WayFinder {
 public:
  // Throws std::runtime_error if it cannot tell.
  std::vector<authority::Way> ways_of(const Question& question);

 private:
  std::shared_ptr<const Snapshot> load(const Question& question);

  std::map<Flags, std::shared_ptr<const Snapshot>> loaded_;
};

}  // namespace postern::approvals
