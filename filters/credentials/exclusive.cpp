#include "filters/credentials/exclusive.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/credentials/places.hpp"
#include "filters/credentials/resigner.hpp"
#include "filters/credentials/substitution.hpp"
#include "filters/http/escape.hpp"

namespace postern {
namespace {

// Of a header's name, in lower case and with dashes.
constexpr auto header_endings = std::to_array<std::string_view>(
    {"authorization", "api-key", "apikey", "api-token", "auth-token", "auth-key", "access-token",
     "private-token", "job-token", "deploy-token", "security-token", "vault-token",
     "subscription-key"});
constexpr auto parameters = std::to_array<std::string_view>(
    {"access-token", "api-key", "apikey", "auth", "authorization", "awsaccesskeyid",
     "client-secret", "googleaccessid", "job-token", "key", "oauth-token", "private-token", "sig",
     "subscription-key", "token", "x-amz-credential", "x-goog-credential"});
// Servers take a token as the user too, and tokens are longer than this.
constexpr std::size_t longest_user_name = 19;

// Many servers treat `_` as `-`.
std::string folded(std::string_view name) {
  std::string text = lowercase(name);
  std::ranges::replace(text, '_', '-');
  return text;
}

bool carries_credentials(std::string_view header, const Grants& grants) {
  const std::string name = folded(header);
  return std::ranges::any_of(header_endings, [&](auto end) { return name.ends_with(end); }) ||
         std::ranges::any_of(grants, [&](const auto& grant) {
           return grant.second->inject && folded(grant.second->inject->header) == name;
         });
}

// What else the text holds. Nothing if it has no placeholder.
std::optional<std::string> beside_placeholders(std::string_view text, Escaping place,
                                               const Grants& grants) {
  std::string rest;
  std::size_t copied = 0;
  for (const Placeholder& one : find_placeholders(text, place, grants)) {
    rest += text.substr(copied, one.start - copied);
    copied = one.end;
  }
  return copied == 0 ? std::nullopt : std::optional(rest.append(text.substr(copied)));
}

bool is_only_placeholder(std::string_view text, Escaping place, const Grants& grants) {
  return text.empty() || beside_placeholders(text, place, grants) == "";
}

bool is_ours(std::string_view value, const Grants& grants) {
  if (const auto pair = basic_credentials(value)) {
    const auto user = beside_placeholders(*pair, Escaping::text, grants);
    return user && (user->size() <= longest_user_name + 1 || contains(*user, "@"));
  }
  const auto [scheme, rest] = cut(value, ' ');
  if (!rest.empty() && scheme.size() > longest_user_name) return false;
  return is_only_placeholder(rest.empty() ? value : trim(rest), Escaping::header, grants);
}

// `is_for_credentials` gets a folded name.
std::optional<std::string> find_foreign_parameter(const Request& request, const Grants& grants,
                                                  const auto& is_for_credentials) {
  std::string query(cut(request.target, '?').second);
  std::ranges::replace(query, ';', '&');  // Some servers split there too.
  for (const std::string_view pair : split(query, '&')) {
    const auto [written, value] = cut(pair, '=');
    if (is_for_credentials(folded(percent_decode_leniently(written))) &&
        !is_only_placeholder(value, Escaping::query, grants))
      return fmt::format("the query's '{}'", written);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_foreign_credential(const Request& request, const Grants& grants,
                                                   bool is_signed_anew) {
  for (const auto [name, value] : request.headers) {
    if (is_signed_anew && is_replaced_by_signing(name)) continue;
    if (carries_credentials(name, grants) && !is_ours(value, grants))
      return fmt::format("the {:.60} header", name);
  }
  return find_foreign_parameter(request, grants, [](const std::string& name) {
    return std::ranges::count(parameters, name) > 0;
  });
}

std::optional<std::string> find_foreign_in_places(const Request& request,
                                                  const Credential& credential,
                                                  const Grants& grants) {
  const auto is_among = [](const std::vector<std::string>& names, const std::string& name) {
    return std::ranges::any_of(names, [&](const std::string& one) { return folded(one) == name; });
  };
  const Places& places = credential.places;
  for (const Header header : request.headers) {
    // Foreign cookies are dropped instead.
    if (!iequals(header.name, "cookie") && is_among(places.headers, folded(header.name)) &&
        !header.value.empty() && !holds_placeholder(header)) {
      return fmt::format("the {:.60} header", header.name);
    }
  }
  if (has_foreign_secret(cut(request.target, '?').first, credential, grants)) return "the path";
  if (places.query.empty()) return std::nullopt;
  return find_foreign_parameter(
      request, grants, [&](const std::string& name) { return is_among(places.query, name); });
}

void drop_foreign_cookies(Headers& headers, const Grants& grants) {
  std::vector<std::string> kept;
  for (const auto [name, value] : headers) {
    if (!iequals(name, "cookie")) continue;
    for (const std::string_view cookie : split(value, ';')) {
      if (beside_placeholders(cut(trim(cookie), '=').second, Escaping::header, grants) == "")
        kept.emplace_back(trim(cookie));
    }
  }
  headers.remove("cookie");
  if (!kept.empty()) headers.add("Cookie", join(kept, "; "));
}

}  // namespace postern
