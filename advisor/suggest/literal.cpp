#include "advisor/suggest/literal.hpp"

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

std::string binary_pattern_for(std::string_view path) {
  return contains(path, "*") ? glob_for(path) : std::string(path);
}

}  // namespace postern::suggest
