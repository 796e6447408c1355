#include "filters/login/token_reply.hpp"

#include <array>
#include <ctime>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/login/placeholders.hpp"
#include "filters/masking/forms.hpp"
#include "filters/masking/masker.hpp"
#include "filters/whole_body.hpp"

namespace postern::login {
namespace {

namespace json = boost::json;

constexpr std::size_t max_token_bytes = std::size_t{32} << 10;

Refusal unreadable(std::string_view why) {
  return {Reason::upstream_protocol,
          fmt::format("the token endpoint's reply is withheld, since {}", why)};
}

std::optional<Fields> fields_of(const Reply& reply) {
  const auto codings = codings_of(reply.head.headers);
  if (!codings || codings->size() > 2) return std::nullopt;
  std::string text = reply.body;
  for (auto coding = codings->rbegin(); coding != codings->rend(); ++coding) {
    auto decoded = decode_whole(*coding, text, {max_body_bytes, ""});
    if (!decoded) return std::nullopt;
    text = std::move(*decoded);
  }
  return Fields::parse(text);
}

bool is_fit_for_header(std::string_view token) {
  return token.size() <= max_token_bytes && trim(token) == token &&
         std::ranges::all_of(token, [](char c) { return is_ascii(c) && !is_control(c); });
}

// Servers write it as a number or a string.
std::int64_t seconds_in(const json::object& object, std::string_view key) {
  constexpr double most = 1e11;
  const json::value* value = object.if_contains(key);
  double seconds = 0;
  if (value != nullptr && value->is_number()) seconds = value->to_number<double>();
  if (value != nullptr && value->is_string())
    seconds = static_cast<double>(parse_unsigned(value->get_string()).value_or(0));
  return static_cast<std::int64_t>(std::clamp(seconds, 0.0, most));
}

// RFC 6749, section 6: what a refresh does not replace stays in force.
Result<Login> login_in(const Fields& fields, Login login) {
  login.previous_access_token = login.access_token;
  for (const auto& [key, token] :
       {std::pair("access_token", &login.access_token),
        std::pair("refresh_token", &login.refresh_token), std::pair("id_token", &login.id_token)}) {
    const json::value* value = fields.values.if_contains(key);
    if (value == nullptr || value->is_null() || *value == "") continue;
    if (!value->is_string() || !is_fit_for_header(fields.text_of(key)))
      return unreadable(fmt::format("its {} is not one line of up to 32 KiB", key));
    *token = Secret(std::string(fields.text_of(key)));
  }
  if (!fields.text_of("scope").empty()) login.scope = fields.text_of("scope");
  ++login.serial;
  login.obtained_at = std::time(nullptr);
  const std::int64_t life = seconds_in(fields.values, "expires_in");
  const auto claims = claims_of(login.access_token.reveal());
  login.expires_at = life > 0 ? login.obtained_at + life : claims ? seconds_in(*claims, "exp") : 0;
  return login;
}

// Any other header, such as a cookie, could hold a token that the body does not.
Reply reply_of(const Reply& original, const Fields& fields, const Login& login) {
  Masks masks;
  if (!login.access_token.empty()) {
    masks.push_back(patterns_of(std::array{login.access_token, login.refresh_token, login.id_token,
                                           login.previous_access_token}));
  }
  const auto hidden = [&](std::string_view text) {
    return masked(masks, text).value_or(std::string(text));
  };
  Reply reply = Reply::of(original.head.status, fields.content_type(), hidden(fields.serialize()));
  reply.head.headers.set("Cache-Control", "no-store");
  for (const std::string_view name : {"Retry-After", "WWW-Authenticate"}) {
    if (const auto value = original.head.headers.get(name))
      reply.head.headers.add(name, hidden(*value));
  }
  return reply;
}

// RFC 6749, section 5.2, and RFC 8628, section 3.5.
Fields error_in(const std::optional<Fields>& fields, int status, const Login& login) {
  Fields error{.is_json = !fields || fields->is_json};
  for (const std::string_view key :
       {"error", "error_description", "error_uri", "interval", "message", "code"}) {
    if (const json::value* value = fields ? fields->values.if_contains(key) : nullptr)
      error.values[key] = *value;
  }
  remove_secrets(error.values, login);
  if (!error.values.empty()) return error;
  return {{{"error", "server_error"},
           {"error_description",
            fmt::format("postern: the token endpoint answered {}, with a body that is withheld",
                        status)}}};
}

}  // namespace

Result<TokenReply> read_token_reply(const Reply& reply, const Login& before,
                                    std::string_view name) {
  const int status = reply.head.status;
  auto fields = fields_of(reply);
  const bool has_token = fields && !fields->text_of("access_token").empty();
  if (status >= 300 && status < 400) return unreadable("it is a redirect");
  if (status >= 400 || (fields && !has_token && fields->values.contains("error")))
    return TokenReply{reply_of(reply, error_in(fields, status, before), before)};
  if (!fields) return unreadable("it is neither a JSON object nor a form");
  if (!has_token) return unreadable("it has no access_token");

  auto login = login_in(*fields, before);
  if (!login) return login.error();
  const bool has_refresh_token = !fields->text_of("refresh_token").empty();
  const bool has_id_token = !fields->text_of("id_token").empty();
  remove_secrets(fields->values, *login);
  fields->values["access_token"] = access_placeholder(*login, name);
  if (has_refresh_token) fields->values["refresh_token"] = refresh_placeholder(*login, name);
  if (has_id_token) fields->values["id_token"] = id_placeholder(*login, name);
  // The refresh token that was just spent could be echoed too.
  Login hidden = *login;
  if (!before.refresh_token.empty()) hidden.previous_access_token = before.refresh_token;
  return TokenReply{reply_of(reply, *fields, hidden), std::move(*login)};
}

}  // namespace postern::login
