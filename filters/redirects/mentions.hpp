// Whether a request names a place itself, so that a redirect to it may be the client's choice and
// not the origin's.
#pragma once

#include <string_view>

namespace postern {

// `name` is a canonical host or a path. It is looked for in any letter case and with any
// separators, under percent, backslash and HTML escapes, base64 and hex, one within another.
bool mentions(std::string_view text, std::string_view name);

}  // namespace postern
