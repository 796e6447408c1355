// Refusals that git shows. It prints the text of an HTTP error only for its first request.
#pragma once

#include <optional>

#include "filters/git/commands.hpp"
#include "filters/http/message.hpp"

namespace postern::git {

// A report that rejects every ref of a push. Nothing if the client asked for none.
std::optional<Reply> rejection(const CommandReader& push, const Refusal& refusal);

// For a request of which only the head is known. Nothing if it is not git's, or is a push.
std::optional<Reply> refusal_reply(const Request& request, const Refusal& refusal);

}  // namespace postern::git
