// Keeps credentials out of what an authorizer is sent: postern's own wherever they stand, and the
// workload's by where they are usually put.
#pragma once

#include "base/json/write.hpp"
#include "filters/attempt.hpp"
#include "filters/call.hpp"

namespace postern::authorizers {

// In place of a placeholder or a credential, as in the path that rules see.
constexpr std::string_view credential_mark = "[CREDENTIAL]";

bool is_credential_header(std::string_view name, const Call& call);
bool is_credential_parameter(std::string_view name, const Call& call);
// Its body is a password, a code or a refresh token.
bool is_token_request(const Call& call);

class Scrubber {
 public:
  // It reads the secrets, so it is not for `authorize`.
  explicit Scrubber(const Call& call);

  // In every text and key, hides placeholders and overwrites secrets.
  void scrub(boost::json::value& value) const;
  // For a text that was cut: without an end that may be the start of a secret.
  std::string_view without_unfinished(std::string_view text) const;

 private:
  std::string scrubbed(std::string_view text) const;

  const Grants& grants_;
  Masks masks_;
};

}  // namespace postern::authorizers
