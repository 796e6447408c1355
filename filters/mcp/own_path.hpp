// A GET and a DELETE need no rule. Where an endpoint covers a whole tree of paths, they could be
// requests to another API of the host.
#pragma once

#include "filters/filter.hpp"

namespace postern::mcp {

// Whether an mcp endpoint covers the request by a `path` without `**`.
bool is_own_path(const Selection& selection);

// For a GET on any other path. Lets an event stream pass, and of an error only what a client needs
// to do without a stream or to sign in.
std::optional<Refusal> keep_to_event_stream(const Call& call, Response& response, BodyPipe& body);

}  // namespace postern::mcp
