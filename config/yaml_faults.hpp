// For code that drives yaml-cpp's parser itself.
#pragma once

#include <string>
#include <string_view>

namespace YAML {  // NOLINT(readability-identifier-naming)
class Exception;
}

namespace postern {

// Call it before parsing. Throws a YAML::ParserException that has only a line.
void refuse_vast_brackets(std::string_view text);
// The parser's words, with the usual cause where they hide it.
std::string explain_yaml_error(const YAML::Exception& problem, std::string_view text);

}  // namespace postern
