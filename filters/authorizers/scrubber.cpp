#include "filters/authorizers/scrubber.hpp"

#include <algorithm>
#include <array>

#include <boost/json/value.hpp>

#include "base/text.hpp"
#include "filters/credentials/placeholder.hpp"
#include "filters/credentials/secrets.hpp"
#include "filters/masking/masker.hpp"

namespace postern::authorizers {
namespace {

// Of a name in lower case. Some are also ends of ordinary words, and count only as a whole word.
constexpr auto credential_endings = std::to_array<std::string_view>(
    {"authorization", "authentication", "cookie", "cookie2", "token", "secret", "password",
     "passwd", "credential", "credentials", "signature", "assertion", "apikey", "accesskey",
     "secretkey", "keyid", "accessid", "sessionid", "jwt"});
constexpr std::string_view credential_words = "auth, key, pass, pwd, sig, session";

bool sounds_like_a_credential(std::string_view written) {
  std::string name = lowercase(written);
  const std::string last_word = name.substr(name.find_last_of("-_.") + 1);
  std::erase_if(name, [](char c) { return !is_alnum(c); });
  return (!last_word.empty() && list_has(credential_words, last_word)) ||
         std::ranges::any_of(credential_endings, [&](auto end) { return name.ends_with(end); });
}

bool is_among(std::string_view name, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](const std::string& one) { return iequals(one, name); });
}

}  // namespace

// A browser has no other header for a WebSocket's token, and a referrer's query may hold one.
bool is_credential_header(std::string_view name, const Call& call) {
  return sounds_like_a_credential(name) || list_has("sec-websocket-protocol, referer", name) ||
         std::ranges::any_of(call.snapshot.settings.credentials, [&](const auto& credential) {
           return is_among(name, credential->places.headers) ||
                  (credential->inject && iequals(credential->inject->header, name));
         });
}

bool is_credential_parameter(std::string_view name, const Call& call) {
  return sounds_like_a_credential(name) ||
         std::ranges::any_of(call.workload.credentials, [&](const auto& grant) {
           return is_among(name, grant.second->places.query);
         });
}

bool is_token_request(const Call& call) {
  return std::ranges::any_of(call.workload.credentials, [&](const auto& grant) {
    const FromLogin* login = grant.second->login();
    return login != nullptr && login->server == call.admission.authority &&
           iequals(cut(login->target, '?').first, call.target.path);
  });
}

Scrubber::Scrubber(const Call& call) : grants_(call.workload.credentials) {
  for (const auto& credential : call.snapshot.settings.credentials) {
    const auto value = call.services.secrets->read(*credential).value;
    if (value && value->patterns) masks_.push_back(value->patterns);
  }
}

std::string Scrubber::scrubbed(std::string_view text) const {
  std::string shown;
  std::size_t copied = 0;
  for (const Placeholder& one : find_placeholders(text, Escaping::query, grants_)) {
    shown.append(text.substr(copied, one.start - copied)).append(credential_mark);
    copied = one.end;
  }
  shown.append(text.substr(copied));
  auto overwritten = masked(masks_, shown);
  return overwritten ? std::move(*overwritten) : std::move(shown);
}

void Scrubber::scrub(boost::json::value& value) const {
  if (auto* text = value.if_string()) {
    *text = scrubbed(*text);
  } else if (auto* items = value.if_array()) {
    for (boost::json::value& item : *items) scrub(item);
  } else if (auto* members = value.if_object()) {
    boost::json::object safe;
    for (auto& member : *members) {
      scrub(member.value());
      // Two keys may now be alike, and neither value may get lost.
      std::string key = scrubbed(member.key());
      if (key != member.key()) key += std::to_string(safe.size());
      while (safe.contains(key) || (key != member.key() && members->contains(key))) key += '*';
      safe[key] = std::move(member.value());
    }
    *members = std::move(safe);
  }
}

std::string_view Scrubber::without_unfinished(std::string_view text) const {
  std::size_t longest = 0;
  for (const auto& patterns : masks_) longest = std::max(longest, patterns->unfinished(text));
  return text.substr(0, text.size() - longest);
}

}  // namespace postern::authorizers
