#include "filters/mcp/uri.hpp"

#include <algorithm>
#include <string>

#include "base/text.hpp"

namespace postern::mcp {
namespace {

// Leaves a stray `%` alone, as URL parsers do.
std::string decoded(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    const auto byte = leading_escape(text);
    plain += byte.value_or(text.front());
    text.remove_prefix(byte ? 3 : 1);
  }
  return plain;
}

bool has_dot_segment(std::string_view text) {
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of("/\\:;?#", start), text.size());
    const std::string_view segment = text.substr(start, end - start);
    if (segment == "." || segment == "..") return true;
    start = end + 1;
  }
  return false;
}

// Without query, fragment, escapes or repeated slashes, and with scheme and host in lower case.
std::string tidied(std::string_view uri) {
  std::string text = decoded(uri.substr(0, uri.find_first_of("?#")));
  std::ranges::replace(text, '\\', '/');
  const auto [scheme, rest] = cut(text, ':');
  if (scheme.size() == text.size()) return text;
  const std::size_t path_start =
      rest.starts_with("//") ? std::min(rest.find('/', 2), rest.size()) : 0;
  std::string start = lowercase(text.substr(0, scheme.size() + 1 + path_start));
  std::string path(rest.substr(path_start));
  const auto both_slashes = [](char a, char b) { return a == '/' && b == '/'; };
  path.erase(std::unique(path.begin(), path.end(), both_slashes), path.end());
  // RFC 8089, section 2: these all name the local machine.
  if (start == "file://localhost" || start == "file:") start = "file://";
  if (start == "file://" && !path.starts_with('/')) start += '/';
  return start + path;
}

}  // namespace

std::optional<Refusal> check_uri(std::string_view uri) {
  if (std::ranges::any_of(uri, is_control) || trim(uri).size() != uri.size())
    return malformed("the resource's URI holds a control character, or starts or ends in a space");
  const std::string plain = decoded(uri);
  if (contains(plain, {"\0", 1})) return malformed("the resource's URI holds an encoded NUL");
  if (has_dot_segment(plain)) return malformed("the resource's URI holds a dot segment");
  return std::nullopt;
}

bool fits_uri(const Matcher& matcher, std::string_view uri, Side side) {
  return matcher.matches(uri) || (side == Side::deny && matcher.matches(tidied(uri)));
}

}  // namespace postern::mcp
