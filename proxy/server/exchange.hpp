// One request, from its head to its audit record. Every entry mode, HTTP version and application
// protocol comes through here.
#pragma once

#include "proxy/server/client.hpp"

namespace postern {

// `refusal` is the codec's, for a request that it could not read.
Task<> exchange(Client& client, const ConnectionTarget& target, Downstream& downstream,
                Request& request, std::optional<Refusal> refusal);

}  // namespace postern
