#include "policy/target.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {
namespace {

bool is_dots(std::string_view segment) { return segment == "." || segment == ".."; }
std::string_view without_matrix_parameters(std::string_view segment) {
  return cut(segment, ';').first;
}

void append_segment(std::string& path, std::string_view decoded) {
  path += '/';
  for (const char c : decoded) {
    if (is_plain_in_path(c)) {
      path += c;
    } else {
      path += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
}

// A segment holds a slash only if it was sent as %2F. A server that decodes it would find a path.
bool hides_dot_segment(std::string_view decoded) {
  const auto parts = split(decoded, '/');
  return std::any_of(parts.begin(), parts.end(), [](std::string_view part) {
    return is_dots(without_matrix_parameters(part));
  });
}

bool is_already_canonical(std::string_view path) {
  const auto plain = [](char c) { return c == '/' || is_plain_in_path(c); };
  return std::all_of(path.begin(), path.end(), plain) && !contains(path, "//") &&
         !contains(path, "/.");
}

std::optional<Refusal> read_path(std::string_view raw, Target& target) {
  if (is_already_canonical(raw)) {
    target.path = raw;
    return std::nullopt;
  }
  target.is_ambiguous = contains(raw, "\\");
  std::string literal;
  bool ends_in_slash = false;
  for (const auto encoded : split(raw.substr(1), '/')) {
    const auto decoded = percent_decode(encoded);
    if (!decoded) return malformed("the path holds a bad percent escape");
    if (std::any_of(decoded->begin(), decoded->end(), is_control)) {
      return malformed("the path holds an encoded control character");
    }
    if (contains(*decoded, "/")) {
      if (hides_dot_segment(*decoded)) return malformed("the path holds a dot segment next to %2F");
      target.has_encoded_slash = true;
    }
    append_segment(literal, *decoded);

    const auto segment = without_matrix_parameters(*decoded);
    ends_in_slash = segment.empty() || is_dots(segment);
    target.is_ambiguous |= is_dots(segment);
    if (segment == "..") {
      if (target.path.empty()) return malformed("the path climbs above the root");
      target.path.resize(target.path.rfind('/'));
    } else if (!ends_in_slash) {
      append_segment(target.path, segment);
    }
  }
  if (ends_in_slash) target.path += '/';
  if (literal != target.path) target.literal_path = std::move(literal);
  return std::nullopt;
}

}  // namespace

bool is_plain_in_path(char c) {
  return is_alnum(c) || std::string_view("-._~!$&'()*+,=:@").find(c) != std::string_view::npos;
}

Result<Target> Target::parse(std::string_view text) {
  const auto is_legal = [](char c) { return !is_control(c) && c != ' ' && c != '#'; };
  const auto [path, query] = cut(text, '?');
  if (!std::ranges::all_of(text, is_legal))
    return malformed("the target holds a space, '#', or a control byte");
  if (!std::ranges::all_of(path, is_ascii)) return malformed("the path holds a non-ASCII byte");
  if (!path.starts_with('/')) return malformed("the target is not a path");
  if (path.size() > max_path_length) {
    return malformed(fmt::format("the path is over {} bytes long", max_path_length));
  }
  Target target;
  if (auto refusal = read_path(path, target)) return std::move(*refusal);
  target.query = parse_query(query);
  return target;
}

}  // namespace postern
