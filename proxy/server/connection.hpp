// One accepted connection: who is it, where is it going, and what does it speak?
#pragma once

#include "proxy/server/worker.hpp"

namespace postern {

enum class ListenerKind : std::uint8_t { explicit_proxy, transparent, dns };

struct Accepted {
  Descriptor socket;
  SocketAddress peer;
  ListenerKind listener_kind;
  ResourceLimit::Hold place;
};

Task<> serve_connection(Worker& worker, Accepted accepted);

}  // namespace postern
