// For filters that read a response's body. Any number of them may call each function: it takes
// effect once.
#pragma once

#include <optional>

#include "filters/filter.hpp"
#include "filters/http/decoder.hpp"

namespace postern {

// In `prepare`: narrows Accept-Encoding to the codings that `decode_response` can undo.
void accept_only_decodable(Attempt& attempt);

// In `on_response`, before adding a transform: from here on `body` is plain, and the head says so.
// Refuses a body that cannot be decoded. Interim heads and upgrades are left alone.
std::optional<Refusal> decode_response(Response& response, BodyPipe& body,
                                       ExchangeControl& exchange);

// The same for a body whose coding is known, in either direction.
void decode_body(Coding coding, BodyPipe& body, ExchangeControl& exchange);

}  // namespace postern
