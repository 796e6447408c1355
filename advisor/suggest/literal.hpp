// Text from a workload, written so that it can only ever mean itself.
#pragma once

#include <string>
#include <string_view>

namespace postern::suggest {

bool has_glob_syntax(std::string_view text);
std::string glob_for(std::string_view text);

}  // namespace postern::suggest
