#include "proxy/server/admin.hpp"

#include "base/text.hpp"
#include "proxy/http1/server.hpp"

namespace postern {
namespace {

constexpr Metric open_connections{"postern_connections",
                                  "Connections from workloads that are open."};
constexpr Metric buffered_bytes{"postern_buffered_bytes",
                                "Body bytes that are held for inspection."};
constexpr std::string_view plain = "text/plain; charset=utf-8";

Reply answer(Shared& shared, const Request& request) {
  if (request.method != "GET" && request.method != "HEAD") {
    Reply reply = Reply::of(405, plain, "this listener is read-only\n");
    reply.head.headers.add("Allow", "GET, HEAD");
    return reply;
  }
  const auto path = cut(request.target, '?').first;
  if (path == "/healthz") return Reply::of(200, plain, "ok\n");
  if (path == "/readyz") {
    auto faults = shared.health.faults();
    if (shared.audit_log.blocks_traffic())
      faults += "audit log: it cannot be written, and audit_required is set\n";
    return faults.empty() ? Reply::of(200, plain, "ok\n")
                          : Reply::of(503, plain, std::move(faults));
  }
  if (path != "/metrics") return Reply::of(404, plain, "try /metrics, /healthz or /readyz\n");
  shared.metrics->gauge(open_connections).set(static_cast<double>(shared.connections.used()));
  shared.metrics->gauge(buffered_bytes).set(static_cast<double>(shared.buffered_bytes.used()));
  return Reply::of(200, "text/plain; version=0.0.4; charset=utf-8", shared.metrics->render());
}

Task<> respond(Shared& shared, Downstream& client, const Request& request,
               std::optional<Refusal> refusal) {
  client.send_reply(refusal ? Reply::of(400, plain, printable(refusal->message) + "\n")
                            : answer(shared, request));
  co_return;
}

}  // namespace

Task<> serve_admin(Shared& shared, Descriptor socket) {
  Stream stream{Watched(std::move(socket))};
  Drain no_drain;
  co_await serve_http1(stream, shared.settings.limits, no_drain,
                       std::bind_front(respond, std::ref(shared)));
  co_await close_gently(stream, shared.settings.limits);
}

}  // namespace postern
