#include "base/json/write.hpp"

#include <cmath>

#include <boost/json/src.hpp>
#include <boost/locale/utf.hpp>
#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {
namespace {

using Utf8 = boost::locale::utf::utf_traits<char>;

// The serializer passes on every byte from 0x7f up. Those stand only in strings.
std::string escape_unsafe(std::string_view serialized) {
  const char* at = serialized.begin();
  while (at != serialized.end() && static_cast<unsigned char>(*at) < 0x7f) ++at;
  std::string safe(serialized.begin(), at);
  while (at != serialized.end()) {
    const char* next = at;
    const char32_t point = Utf8::decode(next, serialized.end());
    const bool is_valid = boost::locale::utf::is_valid_codepoint(point);
    if (is_safe_to_show(point)) {
      safe.append(at, next);
    } else {
      safe += fmt::format("\\u{:04x}", is_valid ? static_cast<unsigned>(point) : 0xfffdU);
    }
    at = is_valid ? next : at + 1;
  }
  return safe;
}

}  // namespace

std::string json_string(std::string_view text) {
  return escape_unsafe(boost::json::serialize(boost::json::string_view(text)));
}

std::string json::serialize(const boost::json::value& value) {
  return escape_unsafe(boost::json::serialize(value));
}

boost::json::value json::copy_of(Value value) {
  if (value.is_string()) return boost::json::value(value.text());
  if (value.kind() == Kind::boolean) return value.is_true();
  if (value.is_array()) {
    boost::json::array items;
    for (const Value item : value.items()) items.push_back(copy_of(item));
    return items;
  }
  if (value.is_object()) {
    boost::json::object members;
    for (const Member member : value.members()) members[member.key] = copy_of(member.value);
    return members;
  }
  if (!value.is_number()) return nullptr;
  if (const auto integer = value.integer()) return *integer;
  if (const auto large = parse_unsigned(value.source())) return *large;
  const double number = std::strtod(std::string(value.source()).c_str(), nullptr);
  return std::isfinite(number) ? boost::json::value(number) : nullptr;
}

}  // namespace postern
