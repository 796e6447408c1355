// Writing JSON. Build a value with <boost/json/value.hpp>, and serialize it here.
#pragma once

#include <string>

#include "base/json/json.hpp"

namespace boost::json {
class object;
class value;
}  // namespace boost::json

namespace postern::json {

// One line of valid UTF-8 that is safe on a terminal: control characters and marks that reorder
// text are escaped, and a byte that is no UTF-8 becomes U+FFFD.
std::string serialize(const boost::json::value& value);

// To write out again what was parsed. A number beyond 64 bits becomes the nearest double.
boost::json::value copy_of(Value value);

}  // namespace postern::json
