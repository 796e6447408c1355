#include "filters/credentials/places.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/credentials/substitution.hpp"
#include "filters/http/escape.hpp"
#include "policy/target.hpp"

namespace postern {
namespace {

constexpr std::string_view default_headers =
    "authorization, x-api-key, api-key, apikey, x-goog-api-key, x-auth-token, private-token, "
    "job-token, x-vault-token, ocp-apim-subscription-key";
constexpr std::size_t max_shown_bytes = 200;
// Each is matched against the whole path.
constexpr std::size_t max_placeholders_in_path = 8;

// Stands for a placeholder in a text's shape. No other text holds it, or that would be one.
constexpr std::string_view mark = placeholder_prefix;

// The text with `mark` for each placeholder, or only for `chosen` and a plain word for the others.
std::string shape_of(std::string_view text, const Placeholders& found,
                     const Placeholder* chosen = nullptr) {
  std::string shape;
  std::size_t copied = 0;
  for (const Placeholder& one : found) {
    shape.append(text.substr(copied, one.start - copied));
    shape.append(chosen == nullptr || chosen == &one ? mark : "*");
    copied = one.end;
  }
  return shape.append(text.substr(copied));
}

Refusal misplaced(const Placeholder& one, std::string_view where, std::string_view advice) {
  return {Reason::credential_misuse,
          fmt::format("the placeholder of {} may not stand in {}; {}", one.name, where, advice)};
}

std::string advice_to_write(const Placeholder& one, std::string_view key, std::string_view value) {
  return fmt::format("if the origin takes its key there, write `in: {{{}: {}}}` in credentials.{}",
                     key, value, one.credential->name);
}

std::string yaml_list_of(std::string_view name) {
  const bool is_bare = !name.empty() && is_alnum(name.front()) && is_alnum_or(name, "-_.");
  name = name.substr(0, max_shown_bytes);
  return fmt::format("[{}]", is_bare ? std::string(name) : json_string(name));
}

bool is_whole_after_a_word(std::string_view shape) {
  const auto [word, rest] = cut(shape, ' ');
  return shape == mark || (trim(rest) == mark && is_token(word) && !contains(word, mark));
}

bool is_whole_user_or_password(std::string_view shape) {
  const auto [user, password] = cut(shape, ':');
  return (user == mark || !contains(user, mark)) && (password == mark || !contains(password, mark));
}

// A cookie, or a parameter of the query.
struct PairKind {
  std::string_view noun;
  std::string_view key;
  std::vector<std::string> Places::* names;
  Escaping place;
};
constexpr PairKind cookie{"cookie", "cookies", &Places::cookies, Escaping::header};
constexpr PairKind parameter{"query parameter", "query", &Places::query, Escaping::query};

std::optional<Refusal> check_pair(std::string_view pair, const PairKind& kind,
                                  const Grants& grants) {
  const Placeholders found = find_placeholders(pair, kind.place, grants);
  if (found.empty()) return std::nullopt;
  const std::string shape = shape_of(pair, found);
  const auto [written, value] = cut(shape, '=');
  const bool is_cookie = &kind == &cookie;
  const std::string name = is_cookie ? std::string(written) : percent_decode_leniently(written);
  const bool is_whole = found.size() == 1 && !name.empty() &&
                        (value == mark || (is_cookie && value == fmt::format("\"{}\"", mark)));
  for (const Placeholder& one : found) {
    if (one.credential == nullptr) continue;
    const Places& places = one.credential->places;
    if (is_cookie && std::ranges::count(places.headers, "cookie") > 0) continue;
    if (!is_whole) {
      return misplaced(one, fmt::format("part of a {}", kind.noun),
                       fmt::format("it must be the whole value of one that is named under "
                                   "`in: {{{}: [NAME]}}` in credentials.{}",
                                   kind.key, one.credential->name));
    }
    if (std::ranges::count(places.*kind.names, name) == 0) {
      return misplaced(one, fmt::format("this {}", kind.noun),
                       advice_to_write(one, kind.key, yaml_list_of(name)));
    }
  }
  return std::nullopt;
}

// As in a binding, `/a/**` is `/a` too.
bool covers(const PathSelector& pattern, const std::string& path) {
  return pattern.covers(path) || pattern.covers(path + "/");
}

// However the origin reads the path.
bool fits(const SecretPath& allowed, std::string_view shape) {
  const auto target = Target::parse(shape);
  return target && !target->is_ambiguous && covers(allowed.marked, target->path) &&
         (!target->literal_path || covers(allowed.marked, *target->literal_path));
}

// The path as far as the placeholder's segment, and all below that.
std::string pattern_for(std::string shape) {
  const std::size_t at = shape.find(mark);
  shape.resize(std::min(shape.find('/', at), shape.size()));
  shape.replace(at, mark.size(), secret_slot);
  return json_string(shape.substr(0, max_shown_bytes) + "/**");
}

std::optional<Refusal> check_path(std::string_view path, const Grants& grants) {
  const Placeholders found = find_placeholders(path, Escaping::path, grants);
  if (found.size() > max_placeholders_in_path)
    return Refusal{Reason::credential_misuse, "the path holds too many placeholders"};
  for (const Placeholder& one : found) {
    if (one.credential == nullptr) continue;
    const std::string shape = shape_of(path, found, &one);
    const auto allows = [&](const SecretPath& allowed) { return fits(allowed, shape); };
    if (std::ranges::none_of(one.credential->places.paths, allows))
      return misplaced(one, "this part of a path",
                       advice_to_write(one, "path", pattern_for(shape)));
  }
  return std::nullopt;
}

}  // namespace

std::optional<Refusal> check_places(Header header, const Grants& grants) {
  const std::string name = lowercase(header.name);
  const auto basic = basic_credentials(header.value);
  if (name == "cookie" && !basic) {
    for (const std::string_view pair : split(header.value, ';')) {
      if (auto refusal = check_pair(trim(pair), cookie, grants)) return refusal;
    }
    return std::nullopt;
  }
  const std::string_view text = basic ? *basic : header.value;
  const Placeholders found = find_placeholders(text, Escaping::header, grants);
  const std::string shape = shape_of(text, found);
  const bool is_whole = basic ? is_whole_user_or_password(shape) : is_whole_after_a_word(shape);
  for (const Placeholder& one : found) {
    if (one.credential == nullptr || std::ranges::count(one.credential->places.headers, name) > 0)
      continue;
    const auto& inject = one.credential->inject;
    const bool is_injected = inject && iequals(inject->header, name);
    const bool is_usual = is_injected || list_has(default_headers, name);
    if (is_usual && is_whole) continue;
    if (is_injected && shape == fmt::format("{}{}{}", inject->before, mark, inject->after))
      continue;
    return misplaced(one, fmt::format("{}the {:.60} header", is_usual ? "part of " : "", name),
                     advice_to_write(one, "headers", yaml_list_of(name)));
  }
  return std::nullopt;
}

std::optional<Refusal> check_places(std::string_view target, const Grants& grants) {
  const auto [path, query] = cut(target, '?');
  if (auto refusal = check_path(path, grants)) return refusal;
  for (const std::string_view pair : split(query, '&')) {
    if (auto refusal = check_pair(pair, parameter, grants)) return refusal;
  }
  return std::nullopt;
}

std::optional<Refusal> check_trailers(const Headers& trailers) {
  for (const Header trailer : trailers) {
    if (!holds_placeholder(trailer)) continue;
    return Refusal{Reason::credential_misuse,
                   "a placeholder may not stand in a trailer; send it in a header, and name that "
                   "under the credential's `in: {headers: [NAME]}`"};
  }
  return std::nullopt;
}

bool has_foreign_secret(std::string_view path, const Credential& credential, const Grants& grants) {
  const auto& paths = credential.places.paths;
  if (paths.empty()) return false;
  const std::string shape = shape_of(path, find_placeholders(path, Escaping::path, grants));
  const auto target = Target::parse(path);
  const auto has_slot = [&](const SecretPath& one) {
    return !target || covers(one.with_any_secret, target->path);
  };
  const auto is_ours = [&](const SecretPath& one) { return fits(one, shape); };
  return std::ranges::any_of(paths, has_slot) && std::ranges::none_of(paths, is_ours);
}

}  // namespace postern
