#include "cli/suggest/literal.hpp"

#include "base/text.hpp"

namespace postern::suggest {
namespace {

constexpr std::string_view glob_syntax = "*?[]{}\\";

}  // namespace

bool has_glob_syntax(std::string_view text) {
  return text.find_first_of(glob_syntax) != std::string_view::npos;
}

std::string glob_for(std::string_view text) {
  std::string glob;
  for (const char c : text) {
    if (contains(glob_syntax, {&c, 1})) glob += '\\';
    glob += c;
  }
  return glob;
}

std::string yaml(std::string_view text) {
  const bool has_other_type = text.empty() || is_digit(text[0]) || text[0] == '-' ||
                              text[0] == '.' || list_has("null,true,false,yes,no,on,off,y,n", text);
  return has_other_type || !is_alnum_or(text, "/._-") ? json_string(text) : std::string(text);
}

}  // namespace postern::suggest
