// Bytes that are relayed unread, from the decision to the audit record.
#pragma once

#include "proxy/server/client.hpp"

namespace postern {

// Dials for a client that is silent, and may be waiting for the origin to speak first.
Task<Result<std::unique_ptr<Stream>>> dial_ahead(Client& client,
                                                 const ConnectionAdmission& admission);

// Refuses the bytes, or relays them. `origin` is null unless it has been dialled already.
Task<> tunnel(Client& client, const ConnectionTarget& target, Stream& stream,
              std::unique_ptr<Stream> origin = nullptr);

}  // namespace postern
