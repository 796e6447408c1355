// URLs in a call's content, which the provider would fetch.
#pragma once

#include "base/json/json.hpp"

namespace postern::inference {

// For one member of a call's body. Text, schemas and the record of past tool calls are only data.
bool has_url_to_fetch(json::Member member);

}  // namespace postern::inference
