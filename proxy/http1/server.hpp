// HTTP/1 towards a workload: its requests one after another, pipelined or not.
#pragma once

#include "config/limits.hpp"
#include "policy/authority.hpp"
#include "proxy/net/channel.hpp"
#include "proxy/net/stream.hpp"

namespace postern {

// Returns when the connection can carry no more requests. With `takes_connect`, that may be because
// a valid CONNECT was answered: the result is then its target, and the stream goes on as a tunnel.
Task<std::optional<Authority>> serve_http1(Stream& stream, const Limits& limits, Drain& drain,
                                           RequestHandler handler, bool takes_connect = false);

// Sends what is left, then ends the connection without making the peer lose it.
Task<> lingering_close(Stream& stream, const Limits& limits);

}  // namespace postern
