#include "config/read_secret_source.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/target.hpp"

namespace postern {
namespace {

// A command's value outlives two failed refreshes.
constexpr int refreshes_until_expiry = 3;

// The one of `kinds` that the field has. No message quotes the field, which may be a secret that
// was pasted here by mistake.
std::string_view kind_of(const Field& field, std::initializer_list<std::string_view> kinds) {
  const auto is_given = [&](std::string_view kind) { return !field[kind].key().empty(); };
  if (std::ranges::count_if(kinds, is_given) == 1) return *std::ranges::find_if(kinds, is_given);
  if (field.is_map() && std::ranges::none_of(kinds, is_given)) field.expect_keys(kinds);
  field.error(fmt::format("expected one source, as in {{env: NAME}}; the kinds are {}",
                          join({kinds.begin(), kinds.end()}, ", ")));
  return {};
}

FromEnv read_env(const Field& field) {
  field.expect_keys({"env"});
  FromEnv from{field["env"].required_text().value_or("")};
  if (from.variable.find_first_of("$= ") != std::string::npos)
    field["env"].error("expected the bare name of a variable, such as GITHUB_TOKEN");
  return from;
}

FromFile read_file(const Field& field) {
  field.expect_keys({"file", "expires"});
  if (!field["file"].required_text()) return {};
  return {field["file"].path().value_or(""), field["expires"].duration()};
}

FromCommand read_command(const Field& field) {
  field.expect_keys({"command", "refresh", "expires", "timeout"});
  FromCommand from{.folder = std::filesystem::absolute(*field.source().file).parent_path(),
                   .refresh = field["refresh"].duration(),
                   .expires = field["expires"].duration()};
  from.timeout = field["timeout"].duration().value_or(from.timeout);
  if (field["command"].is_list()) {
    for (const auto& item : field["command"].items())
      from.arguments.push_back(item.text().value_or(""));
  }
  if (from.arguments.empty() || from.arguments.front().empty())
    field["command"].error(
        "expected a list of arguments, such as [gh, auth, token]; no shell runs");
  if (from.expires && (!from.refresh || *from.expires <= *from.refresh))
    field["expires"].error("it needs a 'refresh' that is shorter");
  if (from.refresh && !from.expires) from.expires = refreshes_until_expiry * *from.refresh;
  return from;
}

PlainSource read_plain(const Field& field, std::string_view kind) {
  if (kind == "env") return read_env(field);
  if (kind == "file") return read_file(field);
  if (kind == "command") return read_command(field);
  return {};
}

PlainSource read_plain(const Field& field) {
  return read_plain(field, kind_of(field, {"env", "file", "command"}));
}

std::optional<PlainSource> read_optional(const Field& field) {
  return field ? std::optional(read_plain(field)) : std::nullopt;
}

// An identifier is no secret, so it may be written out.
PlainSource read_identifier(const Field& field) {
  if (field.is_map()) return read_plain(field);
  return FromText{Secret(field.required_text().value_or(""))};
}

void read_token_url(const Field& field, auto& from) {
  const auto text = field.required_text();
  if (!text) return;
  const auto url = Url::parse(*text);
  const auto server =
      url ? Authority::parse(url->authority, default_port(url->secure)) : std::nullopt;
  if (!url || !server || !Target::parse(url->target)) {
    field.error("expected a URL, such as https://login.example.com/oauth/token");
    return;
  }
  from.server = *server;
  from.secure = url->secure;
  from.target = url->target;
  if (!from.secure) field.warn("the client's secret and its tokens travel without TLS");
}

FromOauth2 read_oauth2(const Field& field) {
  if (!field.is_map()) {
    field.error("expected a mapping with 'token_url' and 'client_id'");
    return {};
  }
  field.expect_keys({"token_url", "client_id", "client_secret", "refresh_token",
                     "save_refresh_token", "client_auth", "scopes", "parameters"});
  FromOauth2 from{
      .client_id = read_identifier(field["client_id"]),
      .client_secret = read_optional(field["client_secret"]),
      .refresh_token = read_optional(field["refresh_token"]),
      .saves_refresh_token = field["save_refresh_token"].boolean().value_or(false),
      .uses_basic_auth =
          field["client_auth"].keyword<bool>({{"basic", true}, {"post", false}}).value_or(true)};
  read_token_url(field["token_url"], from);
  if (!from.client_secret && !from.refresh_token)
    field.error("it needs 'client_secret', 'refresh_token' or both");
  if (from.saves_refresh_token &&
      !(from.refresh_token && std::holds_alternative<FromFile>(*from.refresh_token))) {
    field["save_refresh_token"].error("it needs a 'refresh_token' that comes from a file");
  }
  for (const auto& member : field["parameters"].members()) {
    // RFC 6749, section 3.2: no parameter may be sent twice.
    if (list_has("grant_type, client_id, client_secret, refresh_token", member.key()) ||
        (member.key() == "scope" && field["scopes"])) {
      member.error("postern sends this parameter itself, from the keys beside 'parameters'");
    }
    from.parameters[std::string(member.key())] = member.required_text().value_or("");
  }
  std::vector<std::string> scopes;
  for (const auto& item : field["scopes"].one_or_more())
    scopes.push_back(item.required_text().value_or(""));
  if (!scopes.empty()) from.parameters["scope"] = join(scopes, " ");
  return from;
}

FromLogin read_login(const Field& field) {
  FromLogin from;
  if (!field.is_map()) {
    field.error("expected a mapping with 'token_url'");
    return from;
  }
  field.expect_keys({"token_url"});
  read_token_url(field["token_url"], from);
  return from;
}

SecretSource read_aws(const Field& field) {
  if (!field.is_map()) {
    field.error("expected a mapping with 'access_key_id' and 'secret_access_key', or 'command'");
    return FromAws{};
  }
  if (field["command"]) return FromAwsProcess{read_command(field)};
  field.expect_keys({"access_key_id", "secret_access_key", "session_token", "command"});
  return FromAws{read_identifier(field["access_key_id"]), read_plain(field["secret_access_key"]),
                 read_optional(field["session_token"])};
}

}  // namespace

PlainSource read_plain_source(const Field& field) { return read_plain(field); }

SecretSource read_secret_source(const Field& field) {
  const auto kind = kind_of(field, {"env", "file", "command", "oauth2", "aws", "login"});
  if (kind != "oauth2" && kind != "aws" && kind != "login") return read_plain(field, kind);
  field.expect_keys({kind});
  if (kind == "login") return read_login(field[kind]);
  return kind == "aws" ? read_aws(field[kind]) : read_oauth2(field[kind]);
}

}  // namespace postern
