#include "base/json/scanner.hpp"

#include <algorithm>

namespace postern::json {
namespace {

std::string_view take(std::string_view& bytes, std::size_t count) {
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(taken.size());
  return taken;
}

std::string_view between(const char* first, const char* last) {
  constexpr std::string_view space = " \t\r\n";
  std::string_view text(first, last);
  take(text, text.find_first_not_of(space));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

}  // namespace

Token Scanner::next(std::string_view& bytes) {
  using enum Token::Kind;
  if (is_in_string_) return take_string(bytes);
  switch (bytes.front()) {
    case '"': return take_string(bytes);
    case '{':
    case '[': return {open, take(bytes, 1), depth_++};
    case '}':
    case ']': return {close, take(bytes, 1), depth_ -= std::min<std::size_t>(depth_, 1)};
    case ',': return {comma, take(bytes, 1), depth_};
    case ':': return {colon, take(bytes, 1), depth_};
    default: return {other, take(bytes, bytes.find_first_of("\"{}[],:")), depth_};
  }
}

Token Scanner::take_string(std::string_view& bytes) {
  const bool starts = !is_in_string_;
  is_in_string_ = true;
  std::size_t size = starts ? 1 : 0;
  for (; is_in_string_ && size < bytes.size(); ++size) {
    is_in_string_ = is_escaped_ || bytes[size] != '"';
    is_escaped_ = !is_escaped_ && bytes[size] == '\\';
  }
  return {Token::Kind::string, take(bytes, size), depth_, starts, !is_in_string_};
}

std::vector<Child> children_of(std::string_view text, char bracket) {
  std::vector<Child> children;
  if (!for_each_child(text, bracket, [&](const Child& child) { children.push_back(child); }))
    children.clear();
  return children;
}

bool for_each_child(std::string_view text, char bracket,
                    const std::function<void(const Child&)>& visit) {
  if (!text.starts_with(bracket)) return false;
  Scanner scanner;
  scanner.next(text);
  std::string_view key;
  for (const char* start = text.data(); !text.empty();) {
    const Token token = scanner.next(text);
    const bool is_last = token.depth == 0;
    const bool is_separator = token.kind == Token::Kind::comma || token.kind == Token::Kind::colon;
    if (!is_last && !(is_separator && token.depth == 1)) continue;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a position
    const std::string_view part = between(start, token.text.data());
    start = text.data();
    if (token.kind != Token::Kind::colon && !part.empty()) visit({key, part});
    key = token.kind == Token::Kind::colon ? part : std::string_view();
    if (is_last) return true;
  }
  return false;
}

}  // namespace postern::json
