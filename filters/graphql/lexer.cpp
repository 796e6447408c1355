#include "filters/graphql/lexer.hpp"

#include <algorithm>
#include <charconv>
#include <iterator>
#include <optional>

#include <boost/locale/utf.hpp>

#include "base/text.hpp"

namespace postern::graphql {
namespace {

using Kind = Token::Kind;

constexpr std::string_view block_quote = R"(""")";
constexpr std::string_view escaped_block_quote = R"(\""")";

bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool is_blank(char c) { return c == ' ' || c == '\t'; }
bool is_name_byte(char c) { return is_alnum(c) || c == '_'; }

bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

template <class Predicate>
std::string_view take_while(std::string_view& text, Predicate fits) {
  const std::string_view taken(text.begin(), std::find_if_not(text.begin(), text.end(), fits));
  text.remove_prefix(taken.size());
  return taken;
}

std::optional<char32_t> hex_value(std::string_view digits) {
  std::uint32_t value = 0;
  const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), value, 16);
  if (error != std::errc() || stop != digits.end()) return std::nullopt;
  return value;
}

std::optional<char32_t> take_four_digits(std::string_view& text) {
  if (text.size() < 4) return std::nullopt;
  const auto digits = text.substr(0, 4);
  text.remove_prefix(4);
  return hex_value(digits);
}

// What follows `\u`. Half a surrogate pair is left for the caller to refuse.
std::optional<char32_t> take_code_point(std::string_view& text) {
  if (skip(text, "{")) {
    const auto digits = take_while(text, is_alnum);
    return digits.size() <= 8 && skip(text, "}") ? hex_value(digits) : std::nullopt;
  }
  const auto high = take_four_digits(text);
  if (!high || *high >> 10 != 0xd800 >> 10 || !skip(text, "\\u")) return high;
  const auto low = take_four_digits(text);
  if (!low || *low >> 10 != 0xdc00 >> 10) return std::nullopt;
  return 0x10000 + ((*high & 0x3ff) << 10 | (*low & 0x3ff));
}

// What follows a backslash.
std::optional<char32_t> take_escape(std::string_view& text) {
  if (skip(text, "u")) {
    const auto point = take_code_point(text);
    return point && boost::locale::utf::is_valid_codepoint(*point) ? point : std::nullopt;
  }
  const auto index = std::string_view(R"("\/bfnrt)").find_first_of(text.substr(0, 1));
  if (index == std::string_view::npos) return std::nullopt;
  text.remove_prefix(1);
  return U"\"\\/\b\f\n\r\t"[index];
}

// Each of these leaves `text` after what it has read, and returns the fault, if there is one.

std::string_view skip_ignored(std::string_view& text) {
  while (true) {
    take_while(text, [](char c) { return is_blank(c) || is_line_end(c) || c == ','; });
    if (skip(text, byte_order_mark)) continue;
    if (!text.starts_with('#')) return {};
    const auto comment = take_while(text, [](char c) { return !is_line_end(c); });
    // Older drafts ended a line at these too, so servers differ on what the comment hides.
    if (contains(comment, "\u2028") || contains(comment, "\u2029"))
      return "a comment holds a Unicode line separator";
  }
}

std::string_view skip_number(std::string_view& text) {
  skip(text, "-");
  const auto whole = take_while(text, is_digit);
  bool is_valid = whole.size() == 1 || (whole.size() > 1 && whole.front() != '0');
  if (skip(text, ".")) is_valid &= !take_while(text, is_digit).empty();
  if (skip(text, "e") || skip(text, "E")) {
    if (!skip(text, "+")) skip(text, "-");
    is_valid &= !take_while(text, is_digit).empty();
  }
  is_valid &= text.empty() || !(is_name_byte(text.front()) || text.front() == '.');
  return is_valid ? "" : "a number is malformed";
}

std::string_view skip_rest_of_string(std::string_view& text) {
  while (true) {
    take_while(text, [](char c) { return c != '"' && c != '\\' && !is_line_end(c); });
    if (skip(text, "\"")) return {};
    if (!skip(text, "\\")) return "a string is not closed";
    if (!take_escape(text)) return "a string has a bad escape, or half a surrogate pair";
  }
}

std::string_view skip_rest_of_block(std::string_view& text) {
  while (!text.empty()) {
    if (skip(text, block_quote)) return {};
    if (!skip(text, escaped_block_quote)) text.remove_prefix(1);
    take_while(text, [](char c) { return c != '"' && c != '\\'; });
  }
  return "a block string is not closed";
}

Token skip_token(std::string_view& text) {
  if (text.empty()) return {};
  const char first = text.front();
  if (first == '-' || is_digit(first)) return {Kind::number, {}, skip_number(text)};
  if (!take_while(text, is_name_byte).empty()) return {Kind::name};
  if (skip(text, block_quote)) return {Kind::string, {}, skip_rest_of_block(text)};
  if (skip(text, "\"")) return {Kind::string, {}, skip_rest_of_string(text)};
  if (skip(text, "...")) return {Kind::punctuator};
  if (!contains("!$&():=@[]{|}", text.substr(0, 1)))
    return {Kind::invalid, {}, "a character is out of place"};
  text.remove_prefix(1);
  return {Kind::punctuator};
}

std::string_view take_line(std::string_view& text) {
  const auto line = take_while(text, [](char c) { return !is_line_end(c); });
  skip(text, "\r");
  skip(text, "\n");
  return line;
}

std::size_t indent_of(std::string_view line) { return take_while(line, is_blank).size(); }

void append_unescaped(std::string& out, std::string_view line) {
  while (!line.empty()) {
    const auto place = std::min(line.find(escaped_block_quote), line.size());
    out += line.substr(0, place);
    line.remove_prefix(place);
    if (skip(line, escaped_block_quote)) out += block_quote;
  }
}

// BlockStringValue(), in section 2.9.4.
std::string block_value(std::string_view text) {
  const auto first_line = take_line(text);
  std::size_t common_indent = text.size();
  for (auto rest = text; !rest.empty();) {
    const auto line = take_line(rest);
    if (indent_of(line) < line.size()) common_indent = std::min(common_indent, indent_of(line));
  }
  std::string value;
  if (indent_of(first_line) < first_line.size()) append_unescaped(value, first_line);
  std::size_t end_of_text = value.size();
  while (!text.empty()) {
    const auto line = take_line(text);
    const bool has_text = indent_of(line) < line.size();
    if (value.empty() && !has_text) continue;
    if (!value.empty()) value += '\n';
    append_unescaped(value, line.substr(std::min(common_indent, line.size())));
    if (has_text) end_of_text = value.size();
  }
  value.resize(end_of_text);
  return value;
}

}  // namespace

Token take_token(std::string_view& source) {
  const auto fault = skip_ignored(source);
  const std::string_view start = source;
  Token token = fault.empty() ? skip_token(source) : Token{.fault = fault};
  token.text = start.substr(0, start.size() - source.size());
  if (!token.fault.empty()) token.kind = Kind::invalid;
  return token;
}

std::string string_value(std::string_view token) {
  if (skip(token, block_quote))
    return block_value(token.substr(0, token.size() - block_quote.size()));
  std::string value;
  for (auto text = token.substr(1, token.size() - 2); !text.empty();) {
    value += take_while(text, [](char c) { return c != '\\'; });
    if (!skip(text, "\\")) break;
    boost::locale::utf::utf_traits<char>::encode(take_escape(text).value_or(0),
                                                 std::back_inserter(value));
  }
  return value;
}

}  // namespace postern::graphql
