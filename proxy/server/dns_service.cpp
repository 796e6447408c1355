#include "proxy/server/dns_service.hpp"

#include "proxy/dns/transport.hpp"

namespace postern {
namespace {

DnsHandler handler_of(Worker& worker) {
  return [&worker](std::string_view message, const IpAddress& source) {
    return worker.server.dns->reply(message, source, *worker.snapshot);
  };
}

}  // namespace

// A coroutine, so that the connection's place is held until it ends.
Task<> serve_dns_over_tcp(Worker& worker, Accepted accepted) {
  co_await serve_dns_stream(std::move(accepted.socket), accepted.peer.ip, handler_of(worker),
                            worker.limits, worker.drain);
}

}  // namespace postern
