// Proves that no request gets through a channel.
#pragma once

#include <vector>

#include "advisor/authority/channel.hpp"

namespace postern::authority {

// For each of a channel's permits, the endpoints of its policy that fit the channel's host.
using Neighbours = std::vector<Endpoints>;

// False if it cannot tell. An ask rule closes it too, until a person answers.
bool is_closed(const Channel& channel, const Neighbours& neighbours, bool ignores_binaries,
               Globs& globs);

// Whether the permit counts for a request that is read as this protocol.
bool counts_for(const Permit& permit, Protocol protocol);

}  // namespace postern::authority
