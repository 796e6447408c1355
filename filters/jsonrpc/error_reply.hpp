// A refusal as a JSON-RPC error.
#pragma once

#include <optional>

#include "filters/filter.hpp"

namespace postern::jsonrpc {

// An error for each call in the body, under `status`: 200 keeps a client's session alive. With no
// id to echo, it is one error under the refusal's own status. Nothing for a failure to deliver.
std::optional<Reply> error_reply(const Call& call, const Refusal& refusal, int status = 200);

// For a request whose body is not known.
Reply error_reply_without_id(const ErrorReport& error);

}  // namespace postern::jsonrpc
