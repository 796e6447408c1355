// The inverse of percent_decode, for any choice of bytes that stand for themselves.
#pragma once

#include <string>
#include <string_view>

namespace postern {

template <class IsPlain>
void append_percent_encoded(std::string& out, std::string_view text, const IsPlain& is_plain) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (is_plain(c)) {
      out += c;
    } else {
      out += {'%', digits[byte >> 4], digits[byte & 15]};
    }
  }
}

}  // namespace postern
