// HTTP/2 towards a workload: each stream is a request of its own.
#pragma once

#include "config/limits.hpp"
#include "proxy/net/channel.hpp"
#include "proxy/net/stream.hpp"

namespace postern {

// Returns when the connection can carry no more requests.
// Yields a refusal if the client did not begin with a valid preface.
Task<std::optional<Refusal>> serve_http2(Stream& stream, const Limits& limits, Drain& drain,
                                         RequestHandler handler, RelayAccount account = {});

}  // namespace postern
