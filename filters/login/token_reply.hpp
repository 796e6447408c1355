// Takes the tokens out of a token endpoint's reply.
#pragma once

#include "filters/credentials/logins.hpp"
#include "filters/http/message.hpp"

namespace postern::login {

struct TokenReply {
  Reply for_client;            // Built anew, with no secret.
  std::optional<Login> login;  // None if the server has said no.
};

// `before` is the login that was refreshed, or a new one with no token yet. `name` is the
// credential's, as the workload knows it. A reply that cannot be read is refused.
Result<TokenReply> read_token_reply(const Reply& reply, const Login& before, std::string_view name);

}  // namespace postern::login
