#include "config/dead_patterns.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "policy/target.hpp"

namespace postern {
namespace {

using State = std::optional<unsigned>;

// Where a canonical path stands. After the first digit of an escape, its value is added to `digit`.
enum Place : std::uint8_t { start, slash, dot, dots, segment, percent, digit };

State after_escape_digit(unsigned state, char c, bool is_folded) {
  const auto value = std::string_view(is_folded ? "0123456789abcdef" : "0123456789ABCDEF").find(c);
  if (value == std::string_view::npos) return std::nullopt;
  if (state == percent) return digit + static_cast<unsigned>(value);
  const auto byte = static_cast<char>((state - digit) * 16 + value);
  return is_plain_in_path(byte) || is_control(byte) || byte == ';' ? State() : State(segment);
}

// Rules see a placeholder in a path as [CREDENTIAL].
Language canonical_paths(bool is_folded, bool has_placeholder) {
  const auto next = [=](unsigned state, char c) -> State {
    if (state >= percent) return after_escape_digit(state, c, is_folded);
    if (c == '/') return state == start || state == segment ? State(slash) : State();
    if (state == start) return std::nullopt;
    if (c == '%') return percent;
    if (c == '.' && state != segment) return state + 1;
    return is_plain_in_path(c) || (has_placeholder && (c == '[' || c == ']')) ? State(segment)
                                                                              : State();
  };
  return {next, [](unsigned state) { return state == slash || state == segment; }};
}

// Texts of these bytes, that neither start nor end with a space. State 1 follows any other byte.
Language words_of(bool (*is_allowed)(char)) {
  const auto next = [=](unsigned state, char c) -> State {
    if (!is_allowed(c) || (state == 0 && c == ' ')) return std::nullopt;
    return c == ' ' ? 2 : 1;
  };
  return {next, [](unsigned state) { return state == 1; }};
}

// Most globs match their own text with a letter for each star, which spares the search.
bool has_obvious_match(const Glob& glob, const Language& language) {
  std::string text(glob.pattern());
  std::ranges::replace(text, '*', 'a');
  State state = 0;
  for (const char c : text) state = state ? language.next(*state, c) : state;
  return state && language.accepts(*state) && glob.matches(text);
}

WhyDead unless(bool can_match, std::string_view why) {
  return can_match ? WhyDead() : std::string(why);
}

}  // namespace

WhyDead why_no_path(const Glob& glob, bool ignores_case) {
  const std::string_view pattern = glob.pattern();
  if (contains(cut(pattern, '?').second, "="))
    return "a path holds no query; put the parameters under 'query'";
  const Language paths = canonical_paths(ignores_case, contains(lowercase(pattern), "credential"));
  if (has_obvious_match(glob, paths) || glob.intersects(paths)) return std::nullopt;
  if (pattern.find_first_of("/{") != 0 && !pattern.starts_with("**"))
    return "a path starts with '/', and '/**' is every path";
  if (contains(pattern, "//") || contains(pattern, "/."))
    return "paths are judged without repeated slashes and dot segments";
  if (contains(pattern, "%"))
    return "escapes are judged in upper case, and only where they are needed";
  return "paths are judged percent-encoded, and without ';' parameters";
}

WhyDead why_no_graphql_name(const Glob& glob) {
  const auto next = [](unsigned state, char c) {
    return (is_alnum(c) || c == '_') && (state > 0 || !is_digit(c)) ? State(1) : State();
  };
  return unless(
      glob.intersects(Language{next, [](unsigned state) { return state > 0; }}),
      "a GraphQL name is one word of letters, digits and '_', and only root fields are judged");
}

WhyDead why_no_tool(const Glob& glob) {
  constexpr std::size_t max_length = 128;
  const bool is_literal = glob.pattern().find_first_of("*[{\\") == std::string::npos;
  return unless(!(is_literal && glob.pattern().size() > max_length) &&
                    glob.intersects(words_of([](char c) { return is_alnum_or({&c, 1}, "_.-"); })),
                "a tool's name is 1 to 128 letters, digits, '_', '.' and '-'; write several as "
                "{any: [a, b]}");
}

WhyDead why_no_prompt(const Glob& glob) {
  return unless(glob.intersects(words_of([](char c) { return !is_control(c) && c != ','; })),
                "this is not one prompt's name; write several as {any: [a, b]}");
}

WhyDead why_no_uri(const Glob& glob) {
  return unless(!contains(glob.pattern(), ", ") &&
                    glob.intersects(words_of([](char c) { return !is_control(c); })),
                "this is not one URI; write several as {any: [a, b]}");
}

WhyDead why_no_rpc_method(const Glob& glob) {
  const auto is_allowed = [](char c) { return !is_control(c) && !contains(" ,|", {&c, 1}); };
  return unless(glob.intersects(words_of(is_allowed)),
                "a method's name holds no space, ',' or '|'; write a rule for each method");
}

}  // namespace postern
