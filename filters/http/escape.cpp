#include "filters/http/escape.hpp"

#include "base/percent_encode.hpp"
#include "base/text.hpp"

namespace postern {

std::string percent_encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  append_percent_encoded(encoded, text, [&](char c) {
    return is_alnum(c) || contains("-._~", {&c, 1}) || contains(kept, {&c, 1});
  });
  return encoded;
}

std::string percent_decode_leniently(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const auto escaped = leading_escape(text);
    decoded += escaped.value_or(text.front());
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

std::string json_escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '"' || c == '\\') escaped += '\\';
    if (c == '\t') {
      escaped += "\\t";
    } else {
      escaped += c;  // A secret holds no other control character.
    }
  }
  return escaped;
}

}  // namespace postern
