#include "policy/query.hpp"

#include "base/text.hpp"

namespace postern {
namespace {

// Decodes as a browser does, and says whether every server would agree.
bool decode(std::string_view encoded, std::string& text) {
  bool has_bad_escape = false;
  while (!encoded.empty()) {
    const char c = encoded.front();
    const auto byte = c == '%' ? leading_escape(encoded) : std::nullopt;
    has_bad_escape |= c == '%' && !byte;
    text += byte.value_or(c == '+' ? ' ' : c);
    encoded.remove_prefix(byte ? 3 : 1);
  }
  return !has_bad_escape && text.find('\0') == std::string::npos && is_utf8(text);
}

// Some servers end a name at a NUL, some decode %u00XX, and some drop what they cannot decode.
std::string lenient_name(std::string_view decoded) {
  std::string name;
  for (auto rest = cut(decoded, '\0').first; !rest.empty();) {
    const auto wide = iequals(rest.substr(0, 4), "%u00")
                          ? leading_escape("%" + std::string(rest.substr(4, 2)))
                          : std::nullopt;
    name += wide.value_or(rest.front());
    rest.remove_prefix(wide ? 6 : 1);
  }
  const bool is_text = is_utf8(name);
  std::erase_if(name, [&](char c) { return c == '%' || (!is_text && !is_ascii(c)); });
  return name;
}

}  // namespace

QueryParameter parse_parameter(std::string_view pair) {
  const auto [name, value] = cut(pair, '=');
  QueryParameter parameter;
  parameter.value.is_readable = decode(name, parameter.name);
  if (!parameter.value.is_readable) parameter.name = lenient_name(parameter.name);
  parameter.value.is_readable &= decode(value, parameter.value);
  return parameter;
}

std::vector<QueryParameter> parse_query(std::string_view query) {
  std::vector<QueryParameter> parameters;
  if (query.empty()) return parameters;
  for (const auto pair : split(query, '&')) {
    if (!pair.empty()) parameters.push_back(parse_parameter(pair));
  }
  return parameters;
}

std::vector<QueryParameter> parse_query_at_semicolons(std::string_view query) {
  std::string text(query);
  std::ranges::replace(text, ';', '&');
  return parse_query(text);
}

}  // namespace postern
