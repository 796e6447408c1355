// AWS Signature Version 4, in the Authorization header.
#pragma once

#include <ctime>
#include <string>
#include <string_view>

#include "filters/credentials/secrets.hpp"

namespace postern::sigv4 {

struct Scope {
  std::string region;
  std::string service;
};

// What a client's own signature says. All of it is empty for any other value of Authorization.
struct Claim {
  std::string key_id;
  Scope scope;
  std::string signed_headers;
};
Claim read_claim(std::string_view authorization);

std::string sha256_hex(std::string_view bytes);

// Replaces any signature. It covers the host, the fields that AWS insists on, and those of
// `also_signed` (names between semicolons) that the request still has.
void sign(Request& request, const SecretValue& keys, const Scope& scope,
          std::string_view payload_hash, std::string_view also_signed, std::time_t now);

}  // namespace postern::sigv4
