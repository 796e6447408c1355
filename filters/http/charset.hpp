// JSON is judged as UTF-8, so that is what its origin must be told.
#pragma once

#include <optional>

#include "filters/http/message.hpp"
#include "policy/refusal.hpp"

namespace postern::json {

// Node's servers honour the charset, and in UTF-7 the same bytes are other JSON.
std::optional<Refusal> check_charset(const Headers& headers);

}  // namespace postern::json
