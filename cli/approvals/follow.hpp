// `postern approvals --follow`.
#pragma once

#include "proxy/approvals/client.hpp"

namespace postern {

// Prints each question and grant as it comes, and has requests held. On a terminal it takes keys.
// It ends at `q`, or when nobody reads what it prints.
void follow_approvals(const approvals::Client& client, bool as_json, bool with_owner);

}  // namespace postern
