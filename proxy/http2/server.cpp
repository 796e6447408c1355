#include "proxy/http2/server.hpp"

#include "proxy/http2/session.hpp"
#include "proxy/net/task_group.hpp"

namespace postern {
namespace {

class Http2Downstream final : public Http2Channel<Downstream> {
 public:
  using Http2Channel::Http2Channel;

  void send_head(const Response& response) override {
    if (stream_->session == nullptr) return;
    stream_->session->respond(*stream_, response,
                              response.has_body && stream_->request.method != "HEAD");
  }
  bool is_http2() const override { return true; }
  std::optional<Refusal> fault() const override { return stream_->failure; }
};

Task<> serve_stream(std::shared_ptr<Http2Stream> stream, const RequestHandler& handler) {
  Http2Downstream client(stream);
  Task<> running = handler(client, stream->request, stream->failure);
  running.start(stream->closed);
  // A stream that is closed takes its exchange with it.
  while (!running.done() && stream->session != nullptr) co_await stream->closed;
  if (running.done()) running.result();
}

}  // namespace

Task<std::optional<Refusal>> serve_http2(Stream& stream, const Limits& limits, Drain& drain,
                                         RequestHandler handler, RelayAccount account) {
  Http2Session session(stream, Peer::client, limits, account);
  TaskGroup exchanges;
  while (session.exchange_frames()) {
    auto requests = session.take_requests();
    for (auto& request : requests) {
      // One that was reset as it arrived costs nothing more.
      const bool was_cancelled = request->session == nullptr &&
                                 (!request->failure || !is_denial(request->failure->reason));
      if (!was_cancelled) exchanges.spawn(serve_stream(std::move(request), handler));
    }
    if (!requests.empty() || (drain.has_begun && session.send_goaway())) continue;

    // Exchanges have their own timeouts. This one is for a client that is idle, or not reading.
    const auto timeout =
        session.open_streams() == 0 ? limits.client_idle_timeout : limits.stream_idle_timeout;
    const Deadline deadline = (exchanges.empty() ? session.last_active() : Clock::now()) + timeout;
    const Deadline now = Clock::now();
    if (now >= session.head_deadline()) {
      session.note_fault({Reason::client_timeout,
                          "another request's head took too long (limits.request_head_timeout)"});
      break;
    }
    if (now < deadline) {
      co_await session.wait(std::min(deadline, session.head_deadline()), &drain.begun);
    } else if (!session.send_goaway()) {
      break;
    }
  }
  session.fail();
  // An exchange whose last frame has just ended the connection is complete, and must learn of it.
  if (!exchanges.empty()) co_await next_turn();
  co_return session.peer_preface() == PeerPreface::other ? session.fault() : std::nullopt;
}

}  // namespace postern
