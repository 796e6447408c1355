#include "filters/http/charset.hpp"

#include <string>

#include "base/text.hpp"

namespace postern::json {
namespace {

bool names_another_charset(std::string_view content_type) {
  for (auto rest = cut(content_type, ';').second; !rest.empty(); rest = cut(rest, ';').second) {
    const auto [name, value] = cut(cut(rest, ';').first, '=');
    if (!iequals(trim(name).substr(0, 7), "charset")) continue;
    std::string charset = lowercase(trim(value));
    std::erase(charset, '"');
    if (charset != "utf-8" && charset != "utf8" && charset != "us-ascii") return true;
  }
  return false;
}

}  // namespace

std::optional<Refusal> check_charset(const Headers& headers) {
  for (const auto [name, value] : headers) {
    if (iequals(name, "content-type") && names_another_charset(value))
      return malformed("the body cannot be inspected: its charset is not UTF-8");
  }
  return std::nullopt;
}

}  // namespace postern::json
