#include "cli/run/logins.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/chrono.h>

#include "base/text.hpp"
#include "filters/login/placeholders.hpp"
#include "proxy/state/login_file.hpp"

namespace postern {
namespace {

// Providers put theirs in an object that is named by a URL.
void add_claims(const boost::json::object& claims, boost::json::object& values) {
  for (const auto& claim : claims) {
    if (const auto* inner = claim.value().if_object()) add_claims(*inner, values);
    if (claim.value().is_string()) values["claims." + std::string(claim.key())] = claim.value();
  }
}

boost::json::object values_of(const Login& login, const std::string& name) {
  constexpr std::int64_t century = std::int64_t{100} * 365 * 24 * 3600;
  const std::string access_token = login::access_placeholder(login, name);
  const std::string id_token = login::id_placeholder(login, name);
  boost::json::array scopes;
  for (const std::string_view scope : split(login.scope, ' ')) {
    if (!scope.empty()) scopes.emplace_back(scope);
  }
  const std::int64_t expiry =
      login.expires_at != 0 ? login.expires_at : login.obtained_at + century;
  boost::json::object values{
      {"access_token", access_token},
      {"refresh_token", login::refresh_placeholder(login, name)},
      {"id_token", id_token},
      {"scopes", std::move(scopes)},
      {"expires_at_ms", expiry * 1000},
      {"obtained_at", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(login.obtained_at))}};
  for (const std::string& token : {access_token, id_token})
    add_claims(login::claims_of(token).value_or(boost::json::object()), values);
  return values;
}

}  // namespace

Variables login_variables(const Settings& settings) {
  Variables variables;
  for (const auto& credential : settings.credentials) {
    if (credential->login() == nullptr) continue;
    const std::string& name = credential->name;
    const auto login = LoginFile(settings.state_dir, *credential).read();
    const bool is_stored = login && *login != nullptr;
    variables[(is_stored ? "if_login." : "if_no_login.") + name] = "";
    if (!is_stored) continue;
    for (const auto& member : values_of(**login, name)) {
      variables[fmt::format("login.{}.{}", name, std::string_view(member.key()))] =
          boost::json::serialize(member.value());
    }
  }
  return variables;
}

std::vector<std::string> new_logins(const Settings& settings, const Variables& before) {
  const Variables now = login_variables(settings);
  std::vector<std::string> sentences;
  for (const auto& credential : settings.credentials) {
    const std::string& name = credential->name;
    if (before.contains("if_login." + name) || !now.contains("if_login." + name)) continue;
    sentences.push_back(fmt::format(
        "the login {0} is now stored, for all your projects. To forget it: postern logout {0}",
        name));
  }
  return sentences;
}

}  // namespace postern
