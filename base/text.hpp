// Small operations on the text of protocols, where letter case means ASCII letter case.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace postern {

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_alnum(char c) {
  return is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'z');
}
constexpr bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7f; }
constexpr bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }

constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

constexpr bool iequals(std::string_view a, std::string_view b) {
  return a.size() == b.size() && std::equal(a.begin(), a.end(), b.begin(), [](char x, char y) {
           return to_lower(x) == to_lower(y);
         });
}

// Letters, digits and this punctuation, and nothing else. The empty text is.
constexpr bool is_alnum_or(std::string_view text, std::string_view punctuation) {
  return std::all_of(text.begin(), text.end(),
                     [&](char c) { return is_alnum(c) || contains(punctuation, {&c, 1}); });
}

constexpr bool is_lower_hex(std::string_view text) {
  return text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
constexpr std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);

// The text before and after the first `separator`. Without one, the second part is empty.
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& items, std::string_view separator);

// Whether a comma-separated list, such as a Connection header, holds `token` in any case.
bool list_has(std::string_view list, std::string_view token);

// "text/html" of "text/html; charset=utf-8".
inline std::string_view without_parameters(std::string_view value) {
  return trim(cut(value, ';').first);
}

// Decimal digits and nothing else.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);

// The byte that a "%XX" at the start of `text` stands for.
std::optional<char> leading_escape(std::string_view text);
std::optional<std::string> percent_decode(std::string_view text);

bool is_utf8(std::string_view text);
std::string base64(std::string_view bytes);
// With or without padding.
std::optional<std::string> base64_decode(std::string_view text);

bool is_safe_to_show(char32_t point);
// Valid UTF-8 that is safe on a terminal and in a label: control characters, marks that reorder
// text and stray bytes become \xNN.
std::string printable(std::string_view text);

// In quotes, as json::serialize() writes it. YAML reads it as the same text.
std::string json_string(std::string_view text);

// The number of one-character edits and swaps between two words, ignoring case.
std::size_t edit_distance(std::string_view a, std::string_view b);

}  // namespace postern
