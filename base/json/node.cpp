#include "base/json/node.hpp"

#include <charconv>
#include <new>
#include <string>

#include <simdjson.h>

#include "base/text.hpp"

namespace postern::json {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr std::size_t escape_bytes = 6;  // As in \u00e9.

enum class Surrogate : std::uint8_t { none, high, low };

Surrogate surrogate_at(std::string_view text, std::size_t at) {
  const std::string_view escape = text.substr(at, escape_bytes);
  if (escape.size() < escape_bytes || !escape.starts_with("\\u")) return Surrogate::none;
  unsigned unit = 0;
  std::from_chars(escape.data() + 2, escape.data() + escape_bytes, unit, 16);
  if (unit < 0xd800 || unit > 0xdfff) return Surrogate::none;
  return unit < 0xdc00 ? Surrogate::high : Surrogate::low;
}

// Padded for simdjson.
std::string with_lone_surrogates_replaced(std::string_view written) {
  std::string text(written.size() + simdjson::SIMDJSON_PADDING, '\0');
  written.copy(text.data(), written.size());
  for (auto at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
    const Surrogate half = surrogate_at(text, at);
    if (half == Surrogate::high && surrogate_at(text, at + escape_bytes) == Surrogate::low) {
      at += escape_bytes;
    } else if (half != Surrogate::none) {
      text.replace(at, escape_bytes, "\\ufffd");
    }
  }
  return text;
}

bool unescape_exactly(const char* quoted, char* place, Node& node) {
  thread_local ondemand::parser parser;
  if (parser.capacity() == 0 && parser.allocate(1, 1) != simdjson::SUCCESS) throw std::bad_alloc();
  auto* out = reinterpret_cast<std::uint8_t*>(place);
  const ondemand::raw_json_string raw(reinterpret_cast<const std::uint8_t*>(quoted + 1));
  std::string_view text;
  if (parser.unescape(raw, out).get(text) != simdjson::SUCCESS) return false;
  node.count = static_cast<std::uint32_t>(text.size());
  return true;
}

}  // namespace

// RFC 8259, section 6, which sets no limit to range or precision.
bool is_number(std::string_view text) {
  std::size_t at = 0;
  const auto skips = [&](char one, char other) {
    const bool is_there = at < text.size() && (text[at] == one || text[at] == other);
    at += is_there ? 1 : 0;
    return is_there;
  };
  const auto skips_digits = [&] {
    const std::size_t first = at;
    while (at < text.size() && is_digit(text[at])) ++at;
    return at > first;
  };
  skips('-', '-');
  if (!skips('0', '0') && !skips_digits()) return false;
  if (skips('.', '.') && !skips_digits()) return false;
  if (skips('e', 'E')) {
    skips('+', '-');
    if (!skips_digits()) return false;
  }
  return at == text.size();
}

bool unescape(std::string_view quoted, char* place, Node& node) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it ends at its closing quote
  if (unescape_exactly(quoted.data(), place, node)) return true;
  node.has_lone_surrogate = true;
  return unescape_exactly(with_lone_surrogates_replaced(quoted).data(), place, node);
}

}  // namespace postern::json
