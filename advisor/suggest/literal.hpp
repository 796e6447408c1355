// Text from a workload, written so that it can only ever mean itself.
#pragma once

#include <string>
#include <string_view>

namespace postern::suggest {

bool has_glob_syntax(std::string_view text);
std::string glob_for(std::string_view text);
// An item of `binaries`, which is a glob only if it holds a star.
std::string binary_pattern_for(std::string_view path);

}  // namespace postern::suggest
