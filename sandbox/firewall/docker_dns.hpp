// Docker gives the containers of a user-defined network a resolver of its own. Where that asks the
// host's resolvers from the host's side of the bridge, no rule can tell its questions from the
// host's, and any name leaks.
#pragma once

#include "sandbox/firewall/network.hpp"

namespace postern {

// Throws std::runtime_error, with the fix, if a container without --dns would leak that way.
void require_no_dns_bypass(const Network& network);

}  // namespace postern
