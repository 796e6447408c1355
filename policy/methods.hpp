// The HTTP methods that servers are known to have.
#pragma once

#include <span>
#include <string_view>

namespace postern {

// In upper case, the usual ones first.
std::span<const std::string_view> known_methods();
// In any letter case.
bool is_known_method(std::string_view method);

}  // namespace postern
