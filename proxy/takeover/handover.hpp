// The old server's side of a take-over.
#pragma once

#include <optional>
#include <string>

#include "base/named_descriptors.hpp"
#include "proxy/net/stream.hpp"

namespace postern::takeover {

// Why a `take-over` with this argument is refused.
std::optional<std::string> objection_to(std::string_view argument, bool is_stopping);

// Sends the descriptors, and waits until the new server is ready. False if it has failed instead.
Task<bool> offer(Stream& successor, NamedDescriptors descriptors);

}  // namespace postern::takeover
