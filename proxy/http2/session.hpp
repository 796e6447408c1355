// An HTTP/2 connection, on nghttp2: what both sides of the proxy share.
#pragma once

#include <unordered_map>

#include "config/limits.hpp"
#include "proxy/http2/receive_window.hpp"
#include "proxy/http2/round_trip.hpp"
#include "proxy/net/block_queue.hpp"
#include "proxy/net/raw_channel.hpp"

struct nghttp2_session;

namespace postern {

class Http2Session;

// What the peer has sent so far.
enum class PeerPreface : std::uint8_t { none, other, http2 };

// Shared by the session and one exchange, either of which may end first.
struct Http2Stream {
  Http2Session* session = nullptr;  // Null once the stream is closed.
  std::int32_t id = 0;

  // The header block that is arriving.
  Request request;
  Response response;
  Headers trailers;
  std::size_t block_bytes = 0;
  std::size_t block_fields = 0;

  std::vector<Response> responses;  // Arrived, and not yet taken.
  bool has_final_head = false;
  BlockQueue received;
  Buffer taken;
  ReceiveWindow window;
  std::size_t* kept_window = nullptr;  // See Upstream::keep_window_in().
  Deadline asked_at = never;           // Only towards an origin that may be far.
  bool has_ended = false;
  std::optional<Refusal> failure;
  Upstream::RetryHint retry_hint = Upstream::RetryHint::unknown;
  Signal arrival;

  Buffer unsent;
  Charge unsent_charge;
  Headers unsent_trailers;
  bool was_head_sent = false;
  bool has_response = false;  // Towards a client.
  bool is_finished = false;   // All that will be written is in `unsent`.
  bool is_abandoned = false;
  Signal drained;
  Signal closed;

  void receive(std::string_view bytes);
  Result<Piece> take(Headers& into_trailers);
  Channel::Room room() const;
  void write(std::string_view bytes);
  void finish(const Headers& last_fields);
};

class Http2Session {
 public:
  Http2Session(Stream& stream, Peer peer, const Limits& limits, const RelayAccount& account);
  Http2Session(const Http2Session&) = delete;
  Http2Session& operator=(const Http2Session&) = delete;
  ~Http2Session();

  // Sends what can be sent and reads what has arrived. False once the connection is over.
  bool exchange_frames();
  std::size_t queued_frames() const;
  // Awaits a reason to call that again.
  Wake<4> wait(Deadline deadline, Signal* also);
  // Closes every stream.
  void fail();
  // Notes why the connection must end, for the records of the streams that it takes with it.
  void note_fault(Refusal why);
  const std::optional<Refusal>& fault() const { return fault_; }
  PeerPreface peer_preface() const { return preface_; }
  // Sends GOAWAY, unless it has already, which gives false. Streams that have begun go on.
  bool send_goaway();
  // A GOAWAY that asks a client for no more streams, and still takes those that are on their way.
  void send_shutdown_notice();
  std::size_t open_streams() const { return streams_.size(); }
  // When a stream last made progress.
  Deadline last_active() const { return last_active_; }

  // Towards a client.
  std::vector<std::shared_ptr<Http2Stream>> take_requests() { return std::exchange(requests_, {}); }
  // When the request head that is arriving must be complete. No other frame may come until it is.
  Deadline head_deadline() const { return head_deadline_; }
  void respond(Http2Stream& stream, const Response& response, bool has_body);

  // Towards an origin.
  bool has_room() const;
  void request(const std::shared_ptr<Http2Stream>& stream, const Request& request, bool secure);

  // For a stream that is still open.
  void refill_window(Http2Stream& stream);
  // Whether what it has written must wait for the peer.
  bool is_blocked(const Http2Stream& stream) const;
  void resume(const Http2Stream& stream);
  void abandon(Http2Stream& stream);

 private:
  friend struct Http2Callbacks;
  void adopt(Http2Stream& stream);
  void widen_window(Http2Stream& stream);
  void close(Http2Stream& stream);
  void note_protocol_error(std::string_view breach);
  void stop_upload_soon(const Http2Stream& stream);
  void stop_overdue_uploads();

  Stream& stream_;
  Peer peer_;
  const Limits& limits_;
  RelayAccount account_;
  RoundTrip round_trip_{stream_.descriptor()};
  std::size_t kept_window_ = 0;  // Of a client's uploads.
  nghttp2_session* session_ = nullptr;
  std::unordered_map<std::int32_t, std::shared_ptr<Http2Stream>> streams_;
  std::vector<std::shared_ptr<Http2Stream>> requests_;
  std::vector<std::pair<Deadline, std::int32_t>> unwanted_uploads_;  // The soonest first.
  std::optional<Refusal> fault_;
  std::size_t empty_frames_ = 0;  // In a row.
  PeerPreface preface_ = PeerPreface::none;
  bool has_served_ = false;
  bool requires_http1_ = false;  // Says the origin's GOAWAY.
  bool has_sent_goaway_ = false;
  bool is_over_ = false;
  bool has_more_input_ = false;
  Deadline last_active_ = Clock::now();
  Deadline head_deadline_ = never;
  // When an origin that has answered nothing since it was asked may be taken for dead.
  Deadline trusted_until_ = never;
  Signal has_work_;
};

// A channel's bodies, over one stream.
template <class Side>
class Http2Channel : public Side {
 public:
  explicit Http2Channel(std::shared_ptr<Http2Stream> stream) : stream_(std::move(stream)) {}
  ~Http2Channel() override {
    if (stream_->session != nullptr) stream_->session->abandon(*stream_);
  }

  Result<Piece> take() override { return stream_->take(this->trailers()); }
  Signal& arrival() override { return stream_->arrival; }
  Channel::Room room() override { return stream_->room(); }
  Signal& drained() override { return stream_->drained; }
  void write(std::string_view bytes) override { stream_->write(bytes); }
  void finish(const Headers& trailers) override { stream_->finish(trailers); }

 protected:
  std::shared_ptr<Http2Stream> stream_;
};

}  // namespace postern
