// The `traceparent` header of W3C Trace Context.
#pragma once

#include <string_view>

#include "filters/http/message.hpp"

namespace postern {

// 32 hexadecimal digits, as a view into the headers. Empty unless there is one valid header.
std::string_view trace_id_of(const Headers& headers);

}  // namespace postern
