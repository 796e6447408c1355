// Hop-by-hop headers, which concern one connection and are not forwarded.
#pragma once

#include "filters/http/message.hpp"

namespace postern {

struct HopByHop {
  bool wants_close = false;
  bool wants_keep_alive = false;
  std::string upgrade;  // What Upgrade lists, if Connection names it.
};

// Removes them, and those that Connection names, and says what they asked for. `TE: trailers`
// stays, because gRPC servers insist on it.
HopByHop drop_hop_by_hop(Headers& headers);

// Makes the request an upgrade to those of the `offered` protocols that are not declined. It stays
// an ordinary request if all are.
void take_offers(Request& request, std::string_view offered);

}  // namespace postern
