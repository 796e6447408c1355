// A rule's `arguments`: matchers for the values at dotted paths.
#pragma once

#include <span>
#include <string_view>

#include "base/json/json.hpp"
#include "policy/verdict.hpp"

namespace postern::json {

// Whether the values at `path` below `root` fit: all of them for an allow rule, one for a deny
// rule. An array stands for each of its items, unless the path's next step is an index. Null, an
// object and an empty array match nothing. An empty path means `root` itself.
// For a deny rule, index 0 of a lone value is that value.
// Refuses a key on the path that is repeated or spelled in another case, and a value at its end
// that is not exact.
Result<bool> fits_path(const Matcher& matcher, std::string_view path, Value root, Side side);

// Whether every path fits. With none, anything does.
Result<bool> fits_arguments(std::span<const NamedMatcher> arguments, Value root, Side side);

}  // namespace postern::json
