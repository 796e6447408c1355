// `exclusive`: recognises a credential that the workload has brought itself.
#pragma once

#include <optional>
#include <string>

#include "config/credential.hpp"
#include "filters/http/message.hpp"

namespace postern {

// Where the request has one, as in "the Authorization header". With `is_signed_anew`, the fields of
// an AWS signature are passed over.
std::optional<std::string> find_foreign_credential(const Request& request, const Grants& grants,
                                                   bool is_signed_anew);

// The same for the places that this credential's `in` names.
std::optional<std::string> find_foreign_in_places(const Request& request,
                                                  const Credential& credential,
                                                  const Grants& grants);

// A session is a credential too. Clients send back whatever cookies a CDN has set, so refusing
// those would break them.
void drop_foreign_cookies(Headers& headers, const Grants& grants);

}  // namespace postern
