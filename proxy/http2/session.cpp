#include "proxy/http2/session.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "proxy/http2/callbacks.hpp"
#include "proxy/http2/fields.hpp"

namespace postern {
namespace {

constexpr std::size_t congestion_bytes = std::size_t{48} << 10;
// A peer that provokes answers and does not read them is cut off here.
constexpr std::size_t max_queued_frames = 10'000;
// Only streams' windows hold a peer back, so a stalled stream cannot block another.
constexpr std::int32_t connection_window = 1 << 30;
constexpr std::size_t frame_bytes = std::size_t{16} << 10;
constexpr std::size_t bulk_piece_bytes = std::size_t{128} << 10;
// curl 7.88 loses a response that arrives together with its stream's reset.
constexpr std::chrono::milliseconds time_to_read_response{500};

// The window that a stream has free of charge. A client may use the protocol's default before it
// has seen our SETTINGS.
std::size_t window_floor(Peer peer) {
  return peer == Peer::client ? NGHTTP2_INITIAL_WINDOW_SIZE : 2 * frame_bytes;
}

}  // namespace

void Http2Stream::receive(std::string_view bytes) {
  received.append(bytes, window.is_at_floor() ? frame_bytes : bulk_piece_bytes);
  arrival.notify();
}

// A piece counts as read only when the next is asked for, which shows that its receiver had room.
Result<Piece> Http2Stream::take(Headers& into_trailers) {
  if (!taken.empty() && (!has_ended || !window.is_at_floor()))
    window.note_read(taken.size(), Clock::now());
  taken.consume(taken.size());
  taken.rest();
  if (session != nullptr && !has_ended) {
    session->refill_window(*this);
  } else {
    window.close(received.size());
  }
  if (kept_window != nullptr && !window.is_at_floor())
    *kept_window = std::max(*kept_window, window.demand());
  if (!received.empty()) {
    received.pop(taken);
    return Piece::of(taken.view());
  }
  if (failure) return *failure;
  if (!has_ended) return Piece::none_yet();
  if (!trailers.empty()) into_trailers = std::exchange(trailers, {});
  return Piece::end();
}

Channel::Room Http2Stream::room() const {
  if (session == nullptr) return Channel::Room::never;
  const bool is_full = unsent.size() >= congestion_bytes ||
                       (unsent.size() >= frame_bytes && session->is_blocked(*this));
  return is_full ? Channel::Room::none_yet : Channel::Room::some;
}

void Http2Stream::write(std::string_view bytes) {
  if (session == nullptr || is_finished) return;
  unsent.append_tightly(bytes);
  unsent_charge.cover(unsent);
  session->resume(*this);
}

void Http2Stream::finish(const Headers& last_fields) {
  if (session == nullptr || std::exchange(is_finished, true)) return;
  unsent_trailers = last_fields;
  session->resume(*this);
}

Http2Session::Http2Session(Stream& stream, Peer peer, const Limits& limits,
                           const RelayAccount& account)
    : stream_(stream), peer_(peer), limits_(limits), account_(account) {
  nghttp2_option* options = nullptr;
  if (nghttp2_option_new(&options) != 0) throw std::bad_alloc();
  // A window opens only as its bytes are passed on, which is what backpressure is here.
  nghttp2_option_set_no_auto_window_update(options, 1);
  // A client's last closed streams are kept, so that a frame on one gets STREAM_CLOSED.
  nghttp2_option_set_no_closed_streams(options, peer == Peer::origin ? 1 : 0);
  // Origins that were written before RFC 9113 send values with spaces around them.
  if (peer == Peer::origin)
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
  nghttp2_option_set_max_send_header_block_length(options, 4 * limits.max_head_bytes);
  const auto make =
      peer == Peer::client ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
  const int failed = make(&session_, Http2Callbacks::all(), this, options);
  nghttp2_option_del(options);
  if (failed != 0) throw std::bad_alloc();

  const std::array<nghttp2_settings_entry, 4> settings{{
      {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, static_cast<std::uint32_t>(limits.http2_streams)},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, static_cast<std::uint32_t>(window_floor(peer))},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, static_cast<std::uint32_t>(limits.max_head_bytes)},
      {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
  }};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, connection_window);
}

Http2Session::~Http2Session() {
  fail();
  nghttp2_session_del(session_);
}

bool Http2Session::exchange_frames() {
  const auto read = stream_.input().empty() ? stream_.fill() : Stream::Read::more;
  bool is_sound = read == Stream::Read::more || read == Stream::Read::none_yet;
  if (read == Stream::Read::more) {
    preface_ = std::max(preface_, PeerPreface::other);
    const auto input = stream_.input();
    const auto taken = nghttp2_session_mem_recv(
        session_, reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
    is_sound = taken >= 0;
    if (!is_sound) note_protocol_error(nghttp2_strerror(static_cast<int>(taken)));
    stream_.consume(input.size());
  }
  has_more_input_ = read == Stream::Read::more;
  stop_overdue_uploads();
  is_sound = is_sound && nghttp2_session_send(session_) == 0;
  if (queued_frames() >= max_queued_frames)
    note_protocol_error("it provokes frames, and does not read them");
  return is_sound && !fault_ && !stream_.cannot_write() &&
         (nghttp2_session_want_read(session_) != 0 || nghttp2_session_want_write(session_) != 0);
}

std::size_t Http2Session::queued_frames() const {
  return nghttp2_session_get_outbound_queue_size(session_);
}

Wake<4> Http2Session::wait(Deadline deadline, Signal* also) {
  if (!unwanted_uploads_.empty()) deadline = std::min(deadline, unwanted_uploads_.front().first);
  return wait_until(deadline, &has_work_, has_more_input_ ? &next_turn() : &stream_.readable(),
                    stream_.is_congested() ? &stream_.drained() : nullptr, also);
}

void Http2Session::adopt(Http2Stream& stream) {
  stream.window.open(window_floor(peer_), limits_, account_);
  account_.attach(stream.unsent_charge);
}

// What is kept halves with each use, so that it lasts only while streams bear it out.
void Http2Session::widen_window(Http2Stream& stream) {
  std::size_t earlier = 0;
  if (stream.kept_window != nullptr && round_trip_.may_be_far())
    earlier = std::exchange(*stream.kept_window, *stream.kept_window / 2);
  nghttp2_submit_window_update(session_, NGHTTP2_FLAG_NONE, stream.id,
                               static_cast<std::int32_t>(stream.window.widen(earlier)));
}

void Http2Session::close(Http2Stream& stream) {
  if (fault_) stream.retry_hint = Upstream::RetryHint::unknown;
  // A response that has all arrived is sound, whatever follows. A request still awaits its answer.
  if (!stream.failure && (!stream.has_ended || (fault_ && peer_ == Peer::client)))
    stream.failure = fault_.value_or(lost(peer_));
  if (!stream.was_head_sent) stream.retry_hint = Upstream::RetryHint::unprocessed;
  if (!stream.has_final_head) head_deadline_ = never;
  stream.session = nullptr;
  stream.arrival.notify();
  stream.drained.notify();
  stream.closed.notify();
  last_active_ = recent_time();
  streams_.erase(std::int32_t{stream.id});
}

// RFC 9113, section 8.1: the response is complete, so the rest of the request is not wanted.
void Http2Session::stop_upload_soon(const Http2Stream& stream) {
  unwanted_uploads_.emplace_back(Clock::now() + time_to_read_response, stream.id);
}

void Http2Session::stop_overdue_uploads() {
  std::erase_if(unwanted_uploads_, [this](const auto& upload) {
    const auto& [deadline, id] = upload;
    if (!streams_.contains(id)) return true;
    if (Clock::now() < deadline) return false;
    nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, id, NGHTTP2_NO_ERROR);
    return true;
  });
}

void Http2Session::note_fault(Refusal why) {
  if (!fault_) fault_ = std::move(why);
}

void Http2Session::note_protocol_error(std::string_view breach) {
  const bool is_client = peer_ == Peer::client;
  note_fault({is_client ? Reason::malformed_request : Reason::upstream_protocol,
              fmt::format("the {} broke the rules of HTTP/2: {}", is_client ? "client" : "origin",
                          breach)});
}

void Http2Session::fail() {
  is_over_ = true;
  while (!streams_.empty()) close(*streams_.begin()->second);
}

bool Http2Session::send_goaway() {
  if (std::exchange(has_sent_goaway_, true)) return false;
  nghttp2_submit_goaway(session_, NGHTTP2_FLAG_NONE,
                        nghttp2_session_get_last_proc_stream_id(session_), NGHTTP2_NO_ERROR,
                        nullptr, 0);
  return true;
}

void Http2Session::send_shutdown_notice() { nghttp2_submit_shutdown_notice(session_); }

void Http2Session::respond(Http2Stream& stream, const Response& response, bool has_body) {
  const FieldBlock block(response);
  if (response.is_interim()) {
    // An origin must not be able to queue these without end.
    if (!stream_.is_congested())
      nghttp2_submit_headers(session_, NGHTTP2_FLAG_NONE, stream.id, nullptr, block.data(),
                             block.size(), nullptr);
  } else {
    const auto body = Http2Callbacks::body_of(stream);
    stream.is_finished = !has_body;
    stream.has_response = nghttp2_submit_response(session_, stream.id, block.data(), block.size(),
                                                  has_body ? &body : nullptr) == 0;
  }
  has_work_.notify();
}

bool Http2Session::has_room() const {
  const std::size_t theirs =
      nghttp2_session_get_remote_settings(session_, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
  return !is_over_ && nghttp2_session_check_request_allowed(session_) != 0 &&
         streams_.size() < std::min(theirs, limits_.http2_streams) &&
         (trusted_until_ == never || Clock::now() < trusted_until_);
}

void Http2Session::request(const std::shared_ptr<Http2Stream>& stream, const Request& request,
                           bool secure) {
  const FieldBlock block(request, secure);
  const auto body = Http2Callbacks::body_of(*stream);
  adopt(*stream);
  stream->id = is_over_ ? -1
                        : nghttp2_submit_request(session_, nullptr, block.data(), block.size(),
                                                 request.has_body ? &body : nullptr, nullptr);
  if (stream->id < 0) {
    stream->failure = lost(peer_);
    stream->retry_hint = Upstream::RetryHint::unprocessed;
    return;
  }
  stream->session = this;
  stream->is_finished = !request.has_body;
  // A connection can die silently. If it stayed in use, every request on it would time out.
  if (trusted_until_ == never)
    trusted_until_ =
        Clock::now() + std::min(limits_.connect_timeout, limits_.response_head_timeout);
  if (has_served_) stream->retry_hint = Upstream::RetryHint::stale;
  streams_[stream->id] = stream;
  has_work_.notify();
}

void Http2Session::refill_window(Http2Stream& stream) {
  // Until the acknowledgement, nghttp2 counts from the protocol's default and not from our floor.
  const auto unacknowledged = static_cast<std::int32_t>(
      round_trip_.are_settings_acknowledged() ? 0
                                              : NGHTTP2_INITIAL_WINDOW_SIZE - window_floor(peer_));
  const std::int32_t credit = nghttp2_session_get_stream_local_window_size(session_, stream.id);
  if (credit < 0) return;  // Its head has not been sent.
  const std::size_t outstanding = stream.received.size() + std::max(credit - unacknowledged, 0);
  if (!stream.window.needs_update(outstanding)) return;
  const Deadline now = Clock::now();
  const std::size_t increment = stream.window.update(outstanding, round_trip_.estimate(now), now);
  if (increment == 0) return;
  nghttp2_submit_window_update(session_, NGHTTP2_FLAG_NONE, stream.id,
                               static_cast<std::int32_t>(increment));
  has_work_.notify();
}

bool Http2Session::is_blocked(const Http2Stream& stream) const {
  const std::int32_t window =
      std::min(nghttp2_session_get_stream_remote_window_size(session_, stream.id),
               nghttp2_session_get_remote_window_size(session_));
  return stream_.is_congested() || std::cmp_greater_equal(stream.unsent.size(), window);
}

void Http2Session::resume(const Http2Stream& stream) {
  nghttp2_session_resume_data(session_, stream.id);
  has_work_.notify();
}

void Http2Session::abandon(Http2Stream& stream) {
  stream.is_abandoned = true;
  stream.kept_window = nullptr;
  stream.received = {};
  stream.taken = {};
  stream.window.close(0);
  // A cut does not wait for a client that has stopped reading.
  const bool is_stuck =
      !stream.is_finished &&
      std::cmp_greater(stream.unsent.size(),
                       nghttp2_session_get_stream_remote_window_size(session_, stream.id));
  if (!stream.has_response || is_stuck)
    nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, stream.id, NGHTTP2_CANCEL);
  resume(stream);
}

}  // namespace postern
