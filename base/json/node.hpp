// One key or value of a JSON text, and the checks of its spelling.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/json/kind.hpp"

namespace postern::json {

constexpr std::size_t max_nesting = 1024;

struct Node {
  std::uint32_t start;  // Of its source, in the text that was parsed.
  std::uint32_t size;
  std::uint32_t count = 0;  // A container's descendants, or the bytes of a string's text.
  Kind kind;
  bool has_escapes = false;
  bool has_lone_surrogate = false;
};

inline bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }
bool is_number(std::string_view text);
// Writes the text of a string that has escapes to `place`, and notes that in its node. Both are
// padded for simdjson. False if an escape is bad.
bool unescape(std::string_view quoted, char* place, Node& node);

// What can be wrong with a text.
namespace fault {
constexpr std::string_view encoding = "it is not UTF-8";
constexpr std::string_view depth = "it nests more than 1024 deep";
constexpr std::string_view number = "a number is malformed";
constexpr std::string_view escape = "a string has a bad escape";
constexpr std::string_view control = "a string holds a raw control character";
constexpr std::string_view unclosed = "a string is not closed";
constexpr std::string_view word = "it holds a bare word other than true, false and null";
constexpr std::string_view length = "it is over 4 GiB long";
constexpr std::string_view structure = "a comma, colon or bracket is missing or out of place";
}  // namespace fault

}  // namespace postern::json
