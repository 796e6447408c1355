// From a denied flow to the question about it: what is shown, and what each answer would grant.
#pragma once

#include "filters/approvals/model.hpp"
#include "filters/review.hpp"

namespace postern::approvals {

// As much as it takes to find the flow's grants.
Question describe(const ReviewedFlow& flow);
// Adds what an answer would grant for a time.
void add_scopes(const Call& call, Question& question);
// Adds who asks, where an answer for good would be written, and the key.
void complete(const Context& context, Question& question);

// Those that --always may edit. None if another workload has the same policy.
std::vector<std::string> own_policy_files(const Snapshot& snapshot, const Workload& workload);

}  // namespace postern::approvals
