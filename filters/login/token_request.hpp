// Which requests are for a login's token endpoint, and the refresh that postern sends there.
#pragma once

#include "filters/call.hpp"
#include "filters/credentials/logins.hpp"
#include "filters/login/fields.hpp"

namespace postern::login {

// The token endpoint's host, on its port or, if that is a default one, on the other default.
bool is_token_server(const FromLogin& source, const Authority& authority);
// In any spelling that a server could take for the token URL's path.
bool is_token_path(const FromLogin& source, std::string_view target);

// Only the fields that name the client, and what it wants a token for. No other reaches the server
// in a refresh, so none can make it a grant of another kind.
Fields client_fields_of(const Fields& request);

// `headers` are the client's.
HttpCall refresh_call(const FromLogin& source, const Login& login, Fields client, Headers headers);

}  // namespace postern::login
