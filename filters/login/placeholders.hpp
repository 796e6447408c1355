// What a client gets in place of a login's tokens. Each has its token's shape, and no secret of it.
#pragma once

#include "filters/credentials/logins.hpp"
#include "filters/login/fields.hpp"

namespace postern::login {

// `name` is the credential's, as the workload knows it. Each is empty if the login lacks the token.
std::string access_placeholder(const Login& login, std::string_view name);
std::string refresh_placeholder(const Login& login, std::string_view name);
std::string id_placeholder(const Login& login, std::string_view name);

// Of any serial number, since another sandbox may have refreshed the login meanwhile.
bool is_refresh_placeholder(std::string_view text, std::string_view name);
// Of any of the three kinds.
bool is_placeholder(std::string_view text, std::string_view name);

// Nothing unless the token is a signed JWT.
std::optional<boost::json::object> claims_of(std::string_view token);

// Removes, at any depth, each string that is a secret by its name or its shape, or holds one of
// the login's tokens.
void remove_secrets(boost::json::object& object, const Login& login);

}  // namespace postern::login
