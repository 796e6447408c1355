#include "proxy/http2/client.hpp"

#include "base/text.hpp"
#include "proxy/net/loop.hpp"

namespace postern {
namespace {

class Http2Upstream final : public Http2Channel<Upstream> {
 public:
  Http2Upstream(std::shared_ptr<Http2Session> session, bool secure)
      : Http2Channel(std::make_shared<Http2Stream>()),
        session_(std::move(session)),
        secure_(secure) {}

  void keep_window_in(std::size_t& size) override { stream_->kept_window = &size; }

  void send_head(const Request& request) override {
    const auto session = std::exchange(session_, nullptr);
    if (!iequals(request.headers.get("expect").value_or(""), "100-continue"))
      return session->request(stream_, request, secure_);
    // nginx sends no 100 in HTTP/2, where an unwanted body is cheap to stop. The client would wait.
    Request unexpecting = request;
    unexpecting.headers.remove("expect");
    session->request(stream_, unexpecting, secure_);
    stream_->responses.push_back({{}, 100});
  }

  Result<std::optional<Response>> take_head() override {
    auto& responses = stream_->responses;
    if (responses.empty() && stream_->failure) return *stream_->failure;
    if (responses.empty()) return std::optional<Response>();
    std::optional<Response> first = std::move(responses.front());
    responses.erase(responses.begin());
    return first;
  }

  RetryHint retry_hint() const override { return stream_->retry_hint; }

 private:
  std::shared_ptr<Http2Session> session_;  // Until the head is sent.
  bool secure_;
};

}  // namespace

Http2Client::Http2Client(std::unique_ptr<Stream> stream, const Limits& limits,
                         const RelayAccount& account)
    : stream_(std::move(stream)),
      limits_(limits),
      session_(*stream_, Peer::origin, limits, account) {
  // What is read goes at once to the streams, whose windows pay for it.
  stream_->charge_writes_to(account);
}

Task<PeerPreface> Http2Client::exchange_prefaces() {
  const Deadline deadline = Clock::now() + limits_.connect_timeout;
  while (session_.exchange_frames() && session_.peer_preface() != PeerPreface::http2 &&
         co_await session_.wait(deadline, nullptr)) {
  }
  co_return session_.peer_preface();
}

// A write costs far more than a look at the sockets. So on a connection that is shared, a few
// frames wait for the requests that have arrived meanwhile.
bool Http2Client::has_room_in_batch() const {
  constexpr std::size_t full_batch = 6;
  const std::size_t frames = session_.queued_frames();
  return session_.open_streams() > 1 && frames > 0 && frames < full_batch;
}

Task<> Http2Client::run() {
  while (session_.exchange_frames()) {
    const Duration timeout = is_retired_ ? Duration() : limits_.pool_idle_timeout;
    const Deadline deadline =
        session_.open_streams() == 0 ? session_.last_active() + timeout : never;
    if (Clock::now() < deadline) {
      co_await session_.wait(deadline, &retired_);
      if (has_room_in_batch()) co_await Loop::current().next_poll();
    } else if (!session_.send_goaway()) {
      break;
    }
  }
  session_.fail();
  co_await stream_->flush(limits_.linger_timeout);
}

void Http2Client::retire() {
  is_retired_ = true;
  retired_.notify();
}

std::unique_ptr<Upstream> Http2Client::open() {
  return std::make_unique<Http2Upstream>(
      std::shared_ptr<Http2Session>(shared_from_this(), &session_), stream_->tls() != nullptr);
}

}  // namespace postern
