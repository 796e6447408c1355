#include "proxy/http2/server.hpp"

#include <algorithm>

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

// RFC 9113, section 6.8: a notice first, and the last GOAWAY once no request can be on its way.
// Some clients take either for the end of every stream, so the notice comes between two requests,
// unless the client runs several at once.
class Retirement {
 public:
  // True if it has sent a frame.
  bool advance(Http2Session& session, bool has_new_request) {
    const Deadline now = Clock::now();
    if (has_notified_) {
      if (now < due_) return false;
      due_ = never;
      return session.send_goaway();
    }
    const std::size_t streams = session.open_streams();
    was_busy_ |= streams > 0;
    due_ = streams == 0 ? session.last_active() + quiet_time : never;
    if (streams == 0 ? !was_busy_ && now < due_ : streams == 1 || !has_new_request) return false;
    session.send_shutdown_notice();
    has_notified_ = true;
    due_ = now + notice_time;
    return true;
  }
  Deadline due() const { return due_; }

 private:
  static constexpr std::chrono::seconds quiet_time{1};
  static constexpr std::chrono::seconds notice_time{5};

  Deadline due_ = never;
  bool was_busy_ = false;
  bool has_notified_ = false;
};

}  // namespace

Task<std::optional<Refusal>> serve_http2(Stream& stream, const Limits& limits, Drain& drain,
                                         RequestHandler handler, RelayAccount account) {
  Http2Session session(stream, Peer::client, limits, account);
  TaskGroup exchanges;
  Retirement retirement;
  while (session.exchange_frames()) {
    auto requests = session.take_requests();
    for (auto& request : requests) {
      // One that was reset as it arrived costs nothing more.
      const bool was_cancelled = request->session == nullptr &&
                                 (!request->failure || !is_denial(request->failure->reason));
      if (!was_cancelled) exchanges.spawn(serve_stream(std::move(request), handler));
    }
    if (drain.is_retiring && retirement.advance(session, !requests.empty())) continue;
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
      co_await session.wait(std::min({deadline, session.head_deadline(), retirement.due()}),
                            &drain.begun);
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
