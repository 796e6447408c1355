// Where in a request's head a placeholder may stand. An origin may store what it finds anywhere
// else, and hand it back in pieces that masking cannot recognise.
#pragma once

#include <optional>
#include <string_view>

#include "config/credential.hpp"
#include "filters/http/message.hpp"

namespace postern {

// Each refuses a placeholder outside its credential's places, and says which `in` would allow it.
// Placeholders of credentials that the workload lacks are passed over.
std::optional<Refusal> check_places(Header header, const Grants& grants);
std::optional<Refusal> check_places(std::string_view target, const Grants& grants);

// No placeholder is replaced in a request's trailers, so none may be there.
std::optional<Refusal> check_trailers(const Headers& trailers);

// Whether `path` has something else where this credential's placeholder would stand.
bool has_foreign_secret(std::string_view path, const Credential& credential, const Grants& grants);

}  // namespace postern
