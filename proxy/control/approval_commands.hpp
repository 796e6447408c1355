// `approvals`, `allow` and `deny`, as a server does them, and as a command does where none runs.
// proxy/state/approval_json.hpp has their arguments and answers.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "proxy/state/approval_store.hpp"

namespace postern::approvals {

struct ServedWorkload {
  Store* store;
  Listing owner;  // Without questions and grants.
};

// The lines of the answer: a Listing for each workload, an Answer, or an Event. It blocks, and
// throws std::runtime_error.
std::string run_command(std::span<const ServedWorkload> workloads, std::string_view word,
                        std::string_view argument, std::uint32_t uid);

}  // namespace postern::approvals
