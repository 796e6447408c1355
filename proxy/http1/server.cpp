#include "proxy/http1/server.hpp"

#include "proxy/http1/wire.hpp"

namespace postern {
namespace {

constexpr std::string_view status_line_start = "HTTP/1.1 ";
constexpr std::chrono::milliseconds upload_check{500};

class Http1Downstream final : public Downstream {
 public:
  Http1Downstream(Stream& stream, const Limits& limits, Drain& drain)
      : stream_(stream),
        limits_(limits),
        drain_(drain),
        wire_(stream, Peer::client),
        parser_(request, trailers(), limits) {}

  // Also when it is cancelled, as at a stop. A plain close would end an HTTP/1.0 client's body.
  ~Http1Downstream() override {
    if (has_answered_ && !wire_.is_finished()) stream_.abort();
  }

  Task<> read_head();
  // Answers a valid CONNECT, and gives its target.
  std::optional<Authority> accept_connect();
  // Runs the handler, and cancels it if the client leaves.
  Task<> supervise(const RequestHandler& handler);
  bool may_be_reused() const { return keeps_alive_ && wire_.is_finished(); }

  Result<Piece> take() override;
  Signal& arrival() override { return stream_.readable(); }
  Room room() override { return room_in(stream_); }
  Signal& drained() override { return stream_.drained(); }
  void send_head(const Response& response) override;
  void write(std::string_view bytes) override { wire_.write(bytes); }
  void finish(const Headers& trailers) override { wire_.finish(trailers); }
  bool lacks_close_notify() const override { return wire_.lacks_close_notify(); }
  void omit_close_notify() override { wire_.omit_close_notify(); }
  bool is_http2() const override { return false; }

  Request request;

 private:
  void write_head(std::string_view text);
  bool has_left();

  Stream& stream_;
  const Limits& limits_;
  Drain& drain_;
  Http1Wire wire_;
  Http1Parser parser_;
  std::optional<Refusal> refusal_;  // Of the head.
  bool has_head_ = false;
  bool is_taken_ = false;  // The handler has had the whole request.
  Signal changed_;
  bool has_answered_ = false;
  bool keeps_alive_ = false;
  bool was_probed_ = false;
  std::size_t sent_early_ = 0;
};

Task<> Http1Downstream::read_head() {
  Deadline deadline = never;
  while (true) {
    const auto complete = wire_.read_head(parser_);
    if (!complete) {
      refusal_ = complete.error();
      co_return;
    }
    if (*complete) break;
    if (deadline == never) deadline = Clock::now() + limits_.request_head_timeout;
    if (!co_await wait_until(deadline, &stream_.readable())) {
      refusal_ = {Reason::client_timeout,
                  "the request's head took too long (limits.request_head_timeout)"};
      co_return;
    }
  }
  has_head_ = true;
  is_taken_ = !request.has_body;
}

std::optional<Authority> Http1Downstream::accept_connect() {
  if (refusal_ || request.method != "CONNECT") return std::nullopt;
  auto target = Authority::parse(request.target, 0);
  if (!target || target->port == 0 || request.has_body) {
    refusal_ = malformed("CONNECT needs a valid HOST:PORT, and no body");
    return std::nullopt;
  }
  stream_.write("HTTP/1.1 200 Connection established\r\n\r\n");
  return target;
}

Result<Piece> Http1Downstream::take() {
  auto piece = has_head_ ? wire_.read_body(parser_) : Piece::end();
  if (piece && piece->is_end() && !std::exchange(is_taken_, true)) changed_.notify();
  return piece;
}

void Http1Downstream::write_head(std::string_view text) {
  stream_.write(text.substr(std::exchange(sent_early_, 0)));
}

void Http1Downstream::send_head(const Response& response) {
  if (response.is_interim()) {
    // RFC 9110, section 15.2.
    if (!parser_.is_http10()) write_head(write_response_head(response, Framing::none, ""));
    return;
  }
  has_answered_ = true;
  if (response.is_upgrade) {
    write_head(write_response_head(response, Framing::none, ""));
    wire_.upgrade();
    return;
  }
  const bool has_no_content =
      request.method == "HEAD" || response.status == 204 || response.status == 304;
  Framing framing = has_no_content ? Framing::none : framing_of(response);
  const bool has_length = response.content_length.has_value();
  if (framing == Framing::none && !has_no_content && !has_length) framing = Framing::chunked;
  if (framing == Framing::chunked && parser_.is_http10())
    framing = has_length ? Framing::length : Framing::until_close;
  keeps_alive_ = has_head_ && parser_.is_done() && parser_.keeps_alive() &&
                 framing != Framing::until_close && !drain_.has_begun && !drain_.is_retiring;
  const std::string_view staying = parser_.is_http10() ? "keep-alive" : "";
  write_head(write_response_head(response, framing, keeps_alive_ ? staying : "close"));
  wire_.begin_body(response, framing);
}

// A client that has finished sending may have left, or may be waiting with its half closed. Only
// writing tells them apart, and every response begins with the same bytes: those are sent ahead.
bool Http1Downstream::has_left() {
  Stream::Read read = Stream::Read::more;
  while (read == Stream::Read::more && stream_.input().size() < limits_.max_head_bytes)
    read = stream_.fill();
  if (was_probed_ || read == Stream::Read::more) return stream_.was_reset();
  if (read != Stream::Read::closed) return read == Stream::Read::broken;
  // With nothing left to send ahead, a stream that is silent must not keep its origin working.
  if (has_answered_) return true;
  was_probed_ = true;
  stream_.write(status_line_start);
  sent_early_ = status_line_start.size();
  return false;
}

Task<> Http1Downstream::supervise(const RequestHandler& handler) {
  Task<> running = handler(*this, request, std::move(refusal_));
  running.start(changed_);
  while (!running.done()) {
    if (wire_.is_upgraded()) {
      co_await changed_;
    } else if (!is_taken_) {
      // The handler notices as it reads the request, unless the origin is holding that up.
      const bool has_changed = co_await wait_until(Clock::now() + upload_check, &changed_);
      if (!has_changed && stream_.was_reset()) break;
    } else if (has_left()) {
      break;
    } else if (was_probed_ || stream_.input().size() >= limits_.max_head_bytes) {
      co_await wait_until(Clock::now() + tick, &changed_);
    } else {
      co_await wait_until(never, &changed_, &stream_.readable());
    }
  }
  if (!wire_.is_finished()) stream_.abort();
  if (running.done()) running.result();
}

// False if the connection has ended, or should.
Task<bool> await_request(Stream& stream, const Limits& limits, Drain& drain) {
  // A client that sends requests and reads no responses must not make them pile up.
  if (stream.is_congested()) co_await stream.flush(limits.stream_idle_timeout);
  if (stream.is_congested()) co_return false;
  const Deadline deadline = recent_time() + limits.client_idle_timeout;
  while (true) {
    // Empty lines begin no request, and so do not start its clock.
    while (stream.input().starts_with("\r\n")) stream.consume(2);
    if (!stream.input().empty() && stream.input() != "\r") co_return true;
    const auto read = stream.fill();
    if (read == Stream::Read::more) continue;
    if (read != Stream::Read::none_yet || drain.has_begun) co_return false;
    if (!co_await wait_until(deadline, &stream.readable(), &drain.begun)) co_return false;
  }
}

}  // namespace

Task<std::optional<Authority>> serve_http1(Stream& stream, const Limits& limits, Drain& drain,
                                           RequestHandler handler, bool takes_connect) {
  while (co_await await_request(stream, limits, drain)) {
    // On the heap, so that an idle connection does not hold it.
    const auto client = std::make_unique<Http1Downstream>(stream, limits, drain);
    co_await client->read_head();
    if (auto target = takes_connect ? client->accept_connect() : std::nullopt) co_return target;
    co_await client->supervise(handler);
    if (!client->may_be_reused()) break;
  }
  co_return std::nullopt;
}

Task<> lingering_close(Stream& stream, const Limits& limits) {
  if (stream.is_aborted()) {
    // What was written gets one chance to leave, however slowly the client reads.
    if (!stream.is_flushed()) co_await wait_until(Clock::now() + tick, &stream.drained());
    co_return;
  }
  stream.finish();
  co_await stream.flush(limits.stream_idle_timeout);
  // RFC 9112, section 9.6: closing with unread input sends a reset, which can overtake the
  // response.
  const Deadline deadline = Clock::now() + limits.linger_timeout;
  while (co_await stream.fill_by(deadline) == Stream::Read::more)
    stream.consume(stream.input().size());
}

}  // namespace postern
