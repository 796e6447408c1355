#include "filters/credentials/placeholder.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "filters/http/escape.hpp"
#include "filters/masking/secret_patterns.hpp"

namespace postern {
namespace {

constexpr std::string_view openshell_marker = "openshell:resolve:env:";
// Follows a prefix that gives the placeholder a real key's shape, and is replaced with it.
constexpr std::string_view alias_marker = "OPENSHELL-RESOLVE-ENV-";
constexpr std::size_t hash_digits = 64;

const SecretPatterns& markers() {
  static const SecretPatterns all({Secret(std::string(placeholder_prefix)),
                                   Secret(std::string(openshell_marker)),
                                   Secret(std::string(alias_marker))});
  return all;
}

bool is_in_key(char c) { return is_alnum(c) || c == '_'; }
bool is_in_name(char c) { return is_in_key(c) || c == '-'; }
bool is_in_alias(char c) { return is_in_name(c) || c == '.' || c == '~'; }

bool may_be_encoded(std::string_view text, Escaping place) {
  return place != Escaping::text && place != Escaping::json && contains(text, "%");
}

std::string_view leading(std::string_view text, bool (*fits)(char)) {
  text = text.substr(0, Credential::max_name_length + hash_digits + 3);
  return text.substr(0, std::ranges::find_if_not(text, fits) - text.begin());
}

const Credential* granted(std::string_view name, const Grants& grants) {
  const auto found = grants.find(name);
  return found == grants.end() ? nullptr : found->second.get();
}

// `v12_KEY` and `s<hash>_KEY` name a revision, which means nothing here.
std::string_view without_revision(std::string_view key) {
  const auto [revision, rest] = cut(key, '_');
  if (revision.size() < 2 || rest.empty()) return key;
  const auto digits = revision.substr(1);
  const bool is_revision =
      (revision.front() == 'v' && std::ranges::all_of(digits, is_digit)) ||
      (revision.front() == 's' && digits.size() == hash_digits && is_lower_hex(digits));
  return is_revision ? rest : key;
}

// A name may hold dashes, and so may what follows it, so the longest that is known counts.
std::string_view own_name(std::string_view text, const Grants& grants) {
  const std::string_view whole = leading(text, is_in_name);
  if (!contains(whole, "-")) return whole;
  for (std::string_view name = whole;; name = name.substr(0, name.rfind('-'))) {
    if (grants.contains(name)) return name;
    if (!contains(name, "-")) return whole;
  }
}

// Where an alias's prefix starts, which is not inside one of JSON's escapes.
std::size_t alias_start(std::string_view before, Escaping place) {
  std::size_t start = before.size();
  while (start > 0 && is_in_alias(before[start - 1])) --start;
  if (place != Escaping::json) return start;
  const std::size_t backslashes = start - (before.substr(0, start).find_last_not_of('\\') + 1);
  if (backslashes % 2 == 1) start += before.substr(start).starts_with('u') ? 5 : 1;
  return std::min(start, before.size());
}

// The length of the serial number that follows a login's name. Zero for any other placeholder.
std::size_t serial_length(std::string_view after_name, const Credential* credential) {
  if (credential == nullptr || credential->login() == nullptr ||
      !after_name.starts_with(serial_separator)) {
    return 0;
  }
  const std::string_view digits = leading(after_name.substr(serial_separator.size()), is_digit);
  return digits.empty() ? 0 : serial_separator.size() + digits.size();
}

Placeholders find_plain(std::string_view text, Escaping place, const Grants& grants) {
  Placeholders found;
  for (std::size_t from = 0; const auto marker = markers().find(text, from);) {
    const std::string_view kind = text.substr(marker->start, marker->end - marker->start);
    const std::string_view rest = text.substr(marker->end);
    std::string_view name =
        kind == placeholder_prefix ? own_name(rest, grants) : leading(rest, is_in_key);
    const std::size_t serial = serial_length(rest.substr(name.size()), granted(name, grants));
    const std::size_t end = marker->end + name.size() + serial;
    if (kind != placeholder_prefix && !grants.contains(name)) name = without_revision(name);
    // What gives it a real token's shape is replaced with it.
    const std::size_t start =
        kind == alias_marker || serial > 0
            ? from + alias_start(text.substr(from, marker->start - from), place)
            : marker->start;
    found.push_back({start, end, std::string(name), granted(name, grants)});
    from = end;
  }
  return found;
}

}  // namespace

bool holds_placeholder(std::string_view text, Escaping place) {
  if (text.size() < placeholder_prefix.size()) return false;
  return markers().find(text) ||
         (may_be_encoded(text, place) && markers().find(percent_decode_leniently(text)));
}

Placeholders find_placeholders(std::string_view text, Escaping place, const Grants& grants) {
  if (!may_be_encoded(text, place)) return find_plain(text, place, grants);
  auto found = find_plain(percent_decode_leniently(text), place, grants);
  std::size_t decoded = 0;
  std::size_t written = 0;
  const auto as_written = [&](std::size_t position) {
    for (; decoded < position; ++decoded) written += leading_escape(text.substr(written)) ? 3 : 1;
    return written;
  };
  for (Placeholder& one : found) {
    one.start = as_written(one.start);
    one.end = as_written(one.end);
  }
  return found;
}

std::optional<std::string> escape_for(Escaping place, std::string_view written,
                                      std::string_view secret) {
  switch (place) {
    case Escaping::text: return std::string(secret);
    case Escaping::json: return json_escape(secret);
    case Escaping::header:
      return contains(written, "%") ? percent_encode(secret) : std::string(secret);
    case Escaping::query: return percent_encode(secret);
    case Escaping::path:
      if (secret == "." || secret == ".." || secret.find_first_of("/\\?#") != std::string::npos)
        return std::nullopt;
      return percent_encode(secret, plain_in_segment);
  }
  __builtin_unreachable();
}

std::string path_for_rules(std::string_view path, const Grants& grants) {
  std::string shown;
  std::size_t copied = 0;
  for (const Placeholder& one : find_placeholders(path, Escaping::path, grants)) {
    shown.append(path.substr(copied, one.start - copied)).append("[CREDENTIAL]");
    copied = one.end;
  }
  return shown.append(path.substr(copied));
}

std::optional<std::string> basic_credentials(std::string_view value) {
  constexpr std::string_view scheme = "basic ";
  if (!iequals(value.substr(0, scheme.size()), scheme)) return std::nullopt;
  return base64_decode(trim(value.substr(scheme.size())));
}

}  // namespace postern
