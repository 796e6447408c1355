#include "proxy/server/admin.hpp"

#include <functional>

#include "base/text.hpp"
#include "proxy/http1/server.hpp"
#include "proxy/net/socket.hpp"

namespace postern {
namespace {

constexpr Metric open_connections{"postern_connections",
                                  "Connections from workloads that are open."};
constexpr Metric buffered_bytes{"postern_buffered_bytes",
                                "Bytes that are held for bodies, decoders, parsers and windows."};
constexpr std::string_view plain = "text/plain; charset=utf-8";

using NoteScrape = std::function<void(std::string_view metrics)>;

Reply answer(ServerContext& server, const NoteScrape& note_scrape, const Request& request) {
  if (request.method != "GET" && request.method != "HEAD") {
    Reply reply = Reply::of(405, plain, "this listener is read-only\n");
    reply.head.headers.add("Allow", "GET, HEAD");
    return reply;
  }
  const auto path = cut(request.target, '?').first;
  if (path == "/healthz") return Reply::of(200, plain, "ok\n");
  if (path == "/readyz") {
    auto faults = server.health.faults();
    if (server.audit_log.blocks_traffic())
      faults += "audit log: it cannot be written, and audit_required is set\n";
    return faults.empty() ? Reply::of(200, plain, "ok\n")
                          : Reply::of(503, plain, std::move(faults));
  }
  if (path != "/metrics") return Reply::of(404, plain, "try /metrics, /healthz or /readyz\n");
  server.metrics->gauge(open_connections).set(static_cast<double>(server.connections.used()));
  server.metrics->gauge(buffered_bytes)
      .set(static_cast<double>(server.buffered_bytes.used() + server.computing.bytes() +
                               server.relay_budget.used()));
  std::string metrics = server.metrics->render();
  if (request.method == "GET") note_scrape(metrics);
  return Reply::of(200, "text/plain; version=0.0.4; charset=utf-8", std::move(metrics));
}

Task<> respond(ServerContext& server, NoteScrape note_scrape, Downstream& client,
               const Request& request, std::optional<Refusal> refusal) {
  client.send_reply(refusal ? Reply::of(400, plain, printable(refusal->message) + "\n")
                            : answer(server, note_scrape, request));
  co_return;
}

}  // namespace

Task<> serve_admin(ServerContext& server, Descriptor socket, SocketAddress peer, Drain& drain,
                   LastScrape& last_scrape) {
  const NoteScrape note_scrape = [&, is_from_outside = !is_own_address(peer.ip)](auto metrics) {
    last_scrape.note(metrics, is_from_outside);
  };
  Stream stream{AsyncFd(std::move(socket))};
  co_await serve_http1(stream, server.settings.limits, drain,
                       std::bind_front(respond, std::ref(server), note_scrape));
  co_await lingering_close(stream, server.settings.limits);
}

}  // namespace postern
