// The read-only listener: /metrics, /healthz and /readyz.
#pragma once

#include "proxy/net/channel.hpp"
#include "proxy/server/last_scrape.hpp"
#include "proxy/server/server_context.hpp"

namespace postern {

Task<> serve_admin(ServerContext& server, Descriptor socket, SocketAddress peer, Drain& drain,
                   LastScrape& last_scrape);

}  // namespace postern
