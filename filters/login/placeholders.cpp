#include "filters/login/placeholders.hpp"

#include <array>

#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/credentials/placeholder.hpp"
#include "filters/http/escape.hpp"

namespace postern::login {
namespace {

namespace json = boost::json;

// The credentials filter knows neither, so these two are never replaced but in a refresh.
constexpr std::string_view refresh_prefix = "postern-refresh-";
constexpr std::string_view id_prefix = "postern-id-";

std::string base64url(std::string_view bytes) {
  std::string text = base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::optional<json::object> object_in(std::string_view segment) {
  std::string text(segment);
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  auto fields = Fields::parse(base64_decode(text).value_or(""));
  return fields && fields->is_json ? std::optional(std::move(fields->values)) : std::nullopt;
}

// The short words that say what kind of token it is, as in sk-ant-oat01-, gho_ and ya29.
std::string_view kind_prefix(std::string_view token) {
  constexpr std::size_t max_words = 3;
  constexpr std::size_t longest_word = 5;
  constexpr std::size_t least_secret_bytes = 16;
  std::size_t length = 0;
  for (std::size_t words = 0; words < max_words; ++words) {
    const std::size_t end = token.find_first_of("-_.", length);
    if (end == std::string_view::npos || token.size() - end <= least_secret_bytes) break;
    const std::string_view word = token.substr(length, end - length);
    const std::size_t letters =
        std::min(word.find_first_not_of("abcdefghijklmnopqrstuvwxyz"), word.size());
    if (letters < 2 || word.size() > longest_word ||
        !std::ranges::all_of(word.substr(letters), is_digit)) {
      break;
    }
    length = end + 1;
  }
  return token.substr(0, length);
}

std::string stand_in(const Secret& token, std::string_view prefix, const Login& login,
                     std::string_view name) {
  if (token.empty()) return {};
  std::string mark = fmt::format("{}{}{}{}", prefix, name, serial_separator, login.serial);
  auto claims = prefix == refresh_prefix ? std::nullopt : claims_of(token.reveal());
  if (!claims) return std::string(kind_prefix(token.reveal())) + mark;
  remove_secrets(*claims, login);
  for (const std::string_view key : {"jti", "sid", "session_id", "at_hash", "c_hash", "rt_hash"})
    claims->erase(key);
  // It stands where the signature would, and must have a length that base64 can have.
  while (mark.size() % 4 != 0) mark.insert(mark.rfind('-') + 1, "0");
  return fmt::format("{}.{}.{}", base64url(R"({"alg":"RS256","typ":"JWT","kid":"postern"})"),
                     base64url(json::serialize(*claims)), mark);
}

bool has_mark(std::string_view text, std::string_view prefix, std::string_view name) {
  const std::string_view unnumbered = text.substr(0, text.find_last_not_of("0123456789") + 1);
  return unnumbered.ends_with(fmt::format("{}{}{}", prefix, name, serial_separator));
}

bool names_a_secret(std::string_view key) {
  const std::string name = lowercase(key);
  const auto ends_it = [&](std::string_view end) { return name.ends_with(end); };
  const auto is_in_it = [&](std::string_view word) { return contains(name, word); };
  return std::ranges::none_of(std::array{"type", "_in", "_at", "_uuid", "_uri", "_url"}, ends_it) &&
         std::ranges::any_of(std::array{"token", "secret", "key", "password", "credential",
                                        "cookie", "assertion", "authorization"},
                             is_in_it);
}

// Returns whether the value itself must go. The parser has bounded its depth.
bool scrub(json::value& value, bool is_named_secret, const Login& login) {
  if (auto* object = value.if_object()) {
    remove_secrets(*object, login);
    return is_named_secret;
  }
  if (auto* items = value.if_array()) {
    json::array kept;
    for (json::value& item : *items) {
      if (!scrub(item, is_named_secret, login)) kept.push_back(std::move(item));
    }
    *items = std::move(kept);
  }
  if (!value.is_string()) return false;
  const std::string_view text = value.get_string();
  const auto is_held = [&](const Secret* one) {
    return !one->empty() && contains(text, one->reveal());
  };
  return is_named_secret || claims_of(text) ||
         std::ranges::any_of(std::array{&login.access_token, &login.refresh_token, &login.id_token,
                                        &login.previous_access_token},
                             is_held);
}

}  // namespace

std::string access_placeholder(const Login& login, std::string_view name) {
  return stand_in(login.access_token, placeholder_prefix, login, name);
}

std::string refresh_placeholder(const Login& login, std::string_view name) {
  return stand_in(login.refresh_token, refresh_prefix, login, name);
}

std::string id_placeholder(const Login& login, std::string_view name) {
  return stand_in(login.id_token, id_prefix, login, name);
}

bool is_refresh_placeholder(std::string_view text, std::string_view name) {
  return has_mark(text, refresh_prefix, name);
}

bool is_placeholder(std::string_view text, std::string_view name) {
  return has_mark(text, placeholder_prefix, name) || has_mark(text, refresh_prefix, name) ||
         has_mark(text, id_prefix, name);
}

std::optional<json::object> claims_of(std::string_view token) {
  const auto segments = split(token, '.');
  if (segments.size() != 3 || !object_in(segments[0])) return std::nullopt;
  return object_in(segments[1]);
}

void remove_secrets(json::object& object, const Login& login) {
  json::object kept;
  for (auto& member : object) {
    if (!scrub(member.value(), names_a_secret(member.key()), login))
      kept[member.key()] = std::move(member.value());
  }
  object = std::move(kept);
}

}  // namespace postern::login
