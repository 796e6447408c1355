// The types of JSON's values.
#pragma once

#include <cstdint>

namespace postern::json {

enum class Kind : std::uint8_t { absent, null, boolean, number, string, array, object };

}  // namespace postern::json
