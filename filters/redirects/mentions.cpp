#include "filters/redirects/mentions.hpp"

#include <array>
#include <charconv>

#include <arpa/inet.h>
#include <boost/algorithm/hex.hpp>

#include "base/text.hpp"
#include "filters/http/escape.hpp"
#include "policy/address.hpp"

namespace postern {
namespace {

constexpr int max_escape_depth = 8;
constexpr int max_encoding_depth = 3;
constexpr std::size_t shortest_encoded_name = 6;

struct Escape {
  std::string_view prefix;
  int base;
  std::size_t digits;  // Zero for any number, and then perhaps a terminator.
};
constexpr std::array<Escape, 7> escapes{{{"%u", 16, 4},
                                         {"%", 16, 2},
                                         {"\\u{", 16, 0},
                                         {"\\u", 16, 4},
                                         {"\\x", 16, 2},
                                         {"&#x", 16, 0},
                                         {"&#", 10, 0}}};

// The character that an escape at the start of `text` stands for. The escape is taken off.
std::optional<unsigned> take_escape(std::string_view& text) {
  for (const auto& [prefix, base, digits] : escapes) {
    if (!iequals(text.substr(0, prefix.size()), prefix)) continue;
    const auto number = text.substr(prefix.size(), digits == 0 ? text.size() : digits);
    unsigned code = 0;
    const auto [end, error] =
        std::from_chars(number.data(), number.data() + number.size(), code, base);
    const auto length = static_cast<std::size_t>(end - number.data());
    if (error != std::errc() || length < digits) continue;
    text.remove_prefix(prefix.size() + length);
    if (digits == 0 && (text.starts_with(';') || text.starts_with('}'))) text.remove_prefix(1);
    return code;
  }
  return std::nullopt;
}

// U+FF00 to U+FF7F in UTF-8, which IDNA maps to ASCII.
std::optional<unsigned> take_fullwidth(std::string_view& text) {
  if (text.size() < 3 || !(text.starts_with("\xef\xbc") || text.starts_with("\xef\xbd")))
    return std::nullopt;
  const unsigned code =
      (text[1] == '\xbc' ? 0xff00U : 0xff40U) + (static_cast<unsigned char>(text[2]) & 0x3fU);
  text.remove_prefix(3);
  return code;
}

std::string unescape_once(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    auto code = contains("%\\&", text.substr(0, 1)) ? take_escape(text) : take_fullwidth(text);
    if (!code) {
      code = static_cast<unsigned char>(text.front());
      text.remove_prefix(1);
    }
    if (*code > 0xff00 && *code < 0xff5f) *code -= 0xfee0;
    // URL parsers drop these three.
    if (*code != '\t' && *code != '\n' && *code != '\r')
      plain += static_cast<char>(std::min(*code, 0xffU));
  }
  return plain;
}

// In lower case, with one dot for each run of anything but letters and digits.
std::string words_of(std::string_view text) {
  std::string words;
  for (const char c : text) {
    if (is_alnum(c)) {
      words += to_lower(c);
    } else if (!words.empty() && words.back() != '.') {
      words += '.';
    }
  }
  if (words.ends_with('.')) words.pop_back();
  return words;
}

// Whether `test` holds for any of the longest runs of characters for which `belongs` does.
template <class Belongs, class Test>
bool any_run(std::string_view text, const Belongs& belongs, const Test& test) {
  for (const char* start = text.begin(); start != text.end();) {
    start = std::find_if(start, text.end(), belongs);
    const char* end = std::find_if_not(start, text.end(), belongs);
    if (start != end && test(std::string_view(start, end))) return true;
    start = end;
  }
  return false;
}

bool is_hex(char c) { return is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'f'); }

// As a URL parser reads addresses: 0x7f.1 and 2130706433 are both 127.0.0.1.
bool spells_address(std::string_view text, const IpAddress& address) {
  const auto in_v4 = [](char c) { return is_hex(c) || c == '.' || to_lower(c) == 'x'; };
  const auto in_v6 = [](char c) { return is_hex(c) || c == '.' || c == ':'; };
  const auto is_v4 = [&](std::string_view run) {
    in_addr parsed{};
    return inet_aton(std::string(run).c_str(), &parsed) != 0 &&
           IpAddress::from_v4(&parsed) == address;
  };
  return any_run(text, in_v4, is_v4) || any_run(text, in_v6, [&](std::string_view run) {
           return IpAddress::parse(run) == address;
         });
}

std::string from_base64(std::string_view run) {
  std::string standard(run);
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  standard.append((4 - standard.size() % 4) % 4, 'A');
  return base64_decode(standard).value_or("");
}

std::string from_hex(std::string_view run) {
  return boost::algorithm::unhex(std::string(run.substr(0, run.size() - run.size() % 2)));
}

class Search {
 public:
  explicit Search(std::string_view name)
      : words_(words_of(name)),
        address_(IpAddress::parse(name)),
        is_international_(contains(name, "xn--")) {}

  bool finds(std::string text, int depth = 0) const {
    for (int pass = 0;; ++pass) {
      if (is_plainly_in(text)) return true;
      std::string plainer = unescape_once(text);
      if (plainer == text) break;
      if (pass == max_escape_depth) return true;  // No download is escaped as often as that.
      text = std::move(plainer);
    }
    // Such a name has too many spellings to look for.
    if (is_international_ && depth == 0 && !std::ranges::all_of(text, is_ascii)) return true;
    if (depth == max_encoding_depth) return false;
    const auto in_base64 = [](char c) { return is_alnum_or({&c, 1}, "+/-_"); };
    const auto finds_decoded = [&](auto decode, std::size_t group) {
      return [this, decode, group, depth](std::string_view run) {
        for (std::size_t start = 0; start < group; ++start) {
          if (run.size() >= start + shortest_encoded_name &&
              finds(decode(run.substr(start)), depth + 1))
            return true;
        }
        return false;
      };
    };
    return any_run(text, in_base64, finds_decoded(from_base64, 4)) ||
           any_run(text, is_hex, finds_decoded(from_hex, 2));
  }

 private:
  bool is_plainly_in(std::string_view text) const {
    return contains(words_of(text), words_) || (address_ && spells_address(text, *address_));
  }

  std::string words_;
  std::optional<IpAddress> address_;
  bool is_international_;
};

}  // namespace

bool mentions(std::string_view text, std::string_view name) {
  return Search(name).finds(std::string(text));
}

}  // namespace postern
