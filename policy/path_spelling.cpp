#include "policy/path_spelling.hpp"

#include <array>

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {
namespace {

// Every `step`th code point from `first` to `last` is a capital, `distance` from its small letter.
struct Capitals {
  int first;
  int last;
  int step;
  int distance;
};

constexpr auto capitals = std::to_array<Capitals>({
    {0xC0, 0xD6, 1, 32},   {0xD8, 0xDE, 1, 32},   {0x100, 0x12E, 2, 1},    {0x132, 0x136, 2, 1},
    {0x139, 0x147, 2, 1},  {0x14A, 0x176, 2, 1},  {0x178, 0x178, 1, -121}, {0x179, 0x17D, 2, 1},
    {0x1A0, 0x1A4, 2, 1},  {0x1AF, 0x1AF, 1, 1},  {0x1CD, 0x1DB, 2, 1},    {0x1DE, 0x1EE, 2, 1},
    {0x1F8, 0x21E, 2, 1},  {0x386, 0x386, 1, 38}, {0x388, 0x38A, 1, 37},   {0x38C, 0x38C, 1, 64},
    {0x38E, 0x38F, 1, 63}, {0x391, 0x3AB, 1, 32}, {0x3C2, 0x3C2, 1, 1},    {0x400, 0x40F, 1, 80},
    {0x410, 0x42F, 1, 32}, {0x460, 0x480, 2, 1},  {0x48A, 0x4BE, 2, 1},    {0x4C1, 0x4CD, 2, 1},
    {0x4D0, 0x52E, 2, 1},  {0x531, 0x556, 1, 48}, {0x1E00, 0x1E94, 2, 1},  {0x1EA0, 0x1EFE, 2, 1},
});

int small_letter(int code) {
  switch (code) {
    case 0x130:  // With a dot, and without one.
    case 0x131: return 'i';
    case 0x17F: return 's';    // The long s.
    case 0x1E9E: return 0xDF;  // The sharp s.
    case 0x212A: return 'k';   // The Kelvin sign.
    case 0x212B: return 0xE5;  // The Angstrom sign.
    default: break;
  }
  for (const auto [first, last, step, distance] : capitals) {
    if (code >= first && code <= last && (code - first) % step == 0) return code + distance;
  }
  return code;
}

// Takes the escapes of a character of two or three bytes off the front of `text`.
std::optional<int> take_escaped_character(std::string_view& text) {
  const auto byte = [&](std::size_t index) -> int {
    const auto rest = text.substr(std::min(3 * index, text.size()));
    return static_cast<unsigned char>(leading_escape(rest).value_or(0));
  };
  const int lead = byte(0);
  if (lead < 0xC2 || lead > 0xEF) return std::nullopt;
  const std::size_t length = lead < 0xE0 ? 2 : 3;
  int code = lead & (length == 2 ? 0x1F : 0x0F);
  for (std::size_t index = 1; index < length; ++index) {
    if ((byte(index) & 0xC0) != 0x80) return std::nullopt;
    code = code << 6 | (byte(index) & 0x3F);
  }
  if (length == 3 && code < 0x800) return std::nullopt;
  text.remove_prefix(3 * length);
  return code;
}

std::string escaped(int code) {
  if (code < 0x80) return {static_cast<char>(code)};
  const int last = 0x80 | (code & 0x3F);
  if (code < 0x800) return fmt::format("%{:x}%{:x}", 0xC0 | code >> 6, last);
  return fmt::format("%{:x}%{:x}%{:x}", 0xE0 | code >> 12, 0x80 | (code >> 6 & 0x3F), last);
}

std::string with_slashes_decoded(std::string_view folded) {
  std::string path;
  while (!folded.empty()) {
    const bool is_escaped = folded.starts_with("%2f") || folded.starts_with("%5c");
    const char c = is_escaped ? '/' : folded.front();
    if (c != '/' || !path.ends_with('/')) path += c;
    folded.remove_prefix(is_escaped ? 3 : 1);
  }
  return path;
}

}  // namespace

std::string fold_case(std::string_view path) {
  std::string folded;
  while (!path.empty()) {
    if (const auto code = path.front() == '%' ? take_escaped_character(path) : std::nullopt) {
      folded += escaped(small_letter(*code));
    } else {
      folded += to_lower(path.front());
      path.remove_prefix(1);
    }
  }
  return folded;
}

Glob fold_case(const Glob& path_glob) {
  // A range such as [Z-a] has no lower case.
  const auto folded = Glob::compile(fold_case(path_glob.pattern()), Separator::slash);
  return folded ? *folded : path_glob;
}

bool PathSpellings::match(const Glob& folded) const {
  const auto add = [&](const std::string& path) {
    all_.push_back(path);
    if (path.size() > 1)
      all_.push_back(path.ends_with('/') ? path.substr(0, path.size() - 1) : path + "/");
  };
  if (all_.empty()) {
    const std::string path = fold_case(path_);
    add(path);
    if (const std::string decoded = with_slashes_decoded(path); decoded != path) add(decoded);
  }
  return std::ranges::any_of(all_, [&](const std::string& path) { return folded.matches(path); });
}

bool share_a_path(const Glob& folded, const Glob& other) {
  const auto meets_with_slash = [](const Glob& one, const Glob& two) {
    const auto longer = Glob::compile(one.pattern() + "/", Separator::slash);
    return !longer || longer->intersects(two);
  };
  return folded.intersects(other) || meets_with_slash(folded, other) ||
         meets_with_slash(other, folded);
}

}  // namespace postern
