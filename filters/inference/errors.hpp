// A refusal as each API's clients expect an error.
#pragma once

#include <optional>

#include "filters/call.hpp"
#include "filters/inference/operation.hpp"

namespace postern::inference {

// `operation` is missing for a path that is none of theirs.
Reply error_reply(const Call& call, const std::optional<Operation>& operation,
                  const Refusal& refusal, int status, std::optional<Duration> retry_after);

}  // namespace postern::inference
