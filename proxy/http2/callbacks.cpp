#include "proxy/http2/callbacks.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"
#include "proxy/http2/fields.hpp"

namespace postern {
namespace {

constexpr std::size_t frame_header_bytes = 9;
constexpr std::size_t max_empty_frames = 1000;
constexpr std::size_t max_interim_heads = 16;

std::string_view text_of(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

bool ends_stream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

bool carries_nothing(const nghttp2_frame& frame) {
  return frame.hd.type == NGHTTP2_PRIORITY ||
         (frame.hd.type == NGHTTP2_DATA && frame.hd.length == frame.data.padlen &&
          !ends_stream(frame));
}

// RFC 9113, sections 7 and 8.7. nghttp2 gives REFUSED_STREAM to the streams past a GOAWAY too.
Upstream::RetryHint retry_hint_of(std::uint32_t error, bool goaway_requires_http1) {
  using enum Upstream::RetryHint;
  if (error == NGHTTP2_REFUSED_STREAM) return goaway_requires_http1 ? needs_http1 : unprocessed;
  return error == NGHTTP2_HTTP_1_1_REQUIRED ? needs_http1 : unknown;
}

// nghttp2 advertises a limit on the size of a block, and does not enforce it.
std::optional<Refusal> count_field(Http2Stream& stream, Header field, const Limits& limits) {
  stream.block_bytes += field.name.size() + field.value.size() + 4;
  if (!field.name.starts_with(':') && ++stream.block_fields > limits.max_header_fields) {
    return malformed(fmt::format("the head has over {} fields (limits.max_header_fields)",
                                 limits.max_header_fields));
  }
  if (stream.has_final_head && stream.block_bytes > limits.max_trailer_bytes) {
    return malformed(fmt::format("the trailers are over {} bytes long (limits.max_trailer_bytes)",
                                 limits.max_trailer_bytes));
  }
  if (stream.block_bytes > limits.max_head_bytes) {
    return malformed(fmt::format("the head is over {} bytes long (limits.max_head_bytes)",
                                 limits.max_head_bytes));
  }
  return std::nullopt;
}

}  // namespace

const nghttp2_session_callbacks* Http2Callbacks::all() {
  static const nghttp2_session_callbacks* const callbacks = [] {
    nghttp2_session_callbacks* made = nullptr;
    if (nghttp2_session_callbacks_new(&made) != 0) throw std::bad_alloc();
    nghttp2_session_callbacks_set_on_begin_headers_callback(made, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(made, on_field);
    nghttp2_session_callbacks_set_on_frame_recv_callback(made, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(made, on_invalid_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(made, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(made, on_close);
    nghttp2_session_callbacks_set_on_frame_send_callback(made, on_frame_sent);
    nghttp2_session_callbacks_set_send_callback(made, send);
    nghttp2_session_callbacks_set_send_data_callback(made, send_data);
    return made;
  }();
  return callbacks;
}

nghttp2_data_provider Http2Callbacks::body_of(Http2Stream& stream) {
  return {{.ptr = &stream}, measure_data};
}

Http2Stream* Http2Callbacks::find(void* data, std::int32_t id) {
  const auto found = self(data).streams_.find(id);
  return found == self(data).streams_.end() ? nullptr : found->second.get();
}

void Http2Callbacks::fail_stream(void* data, Http2Stream& stream, Refusal refusal) {
  if (self(data).peer_ == Peer::origin)
    refusal = {Reason::upstream_protocol, "the origin's response is malformed: " + refusal.message};
  if (!stream.failure) stream.failure = std::move(refusal);
  stream.arrival.notify();
}

void Http2Callbacks::deliver_head(void* data, Http2Stream& stream, bool is_last_frame) {
  if (self(data).peer_ == Peer::client) {
    self(data).head_deadline_ = never;
    stream.has_final_head = true;
    stream.request.has_body = !is_last_frame;
    join_cookies(stream.request);
    stream.window.expect(stream.request.content_length);
    if (!is_last_frame && !stream.failure &&
        stream.request.content_length.value_or(UINT64_MAX) > NGHTTP2_INITIAL_WINDOW_SIZE) {
      stream.kept_window = &self(data).kept_window_;
      self(data).widen_window(stream);
    }
    self(data).requests_.push_back(self(data).streams_.at(stream.id));
  } else if (stream.response.status < 100) {
    fail_stream(data, stream, malformed("its status is below 100"));
  } else if (stream.response.is_interim() && stream.responses.size() == max_interim_heads) {
    fail_stream(data, stream, malformed("it has too many interim heads"));
  } else if (!stream.failure) {
    self(data).has_served_ = true;
    if (stream.asked_at != never)
      self(data).round_trip_.on_answer(self(data).last_active_ - stream.asked_at);
    stream.retry_hint = Upstream::RetryHint::unknown;
    stream.has_final_head = !stream.response.is_interim();
    stream.response.has_body = !is_last_frame;
    stream.window.expect(stream.response.content_length);
    stream.responses.push_back(std::exchange(stream.response, {}));
  }
}

int Http2Callbacks::on_begin_headers(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                                     void* data) {
  if (frame->hd.type != NGHTTP2_HEADERS) return 0;
  const std::int32_t id = frame->hd.stream_id;
  if (frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
    auto& stream = self(data).streams_[id] = std::make_shared<Http2Stream>();
    stream->session = &self(data);
    stream->id = id;
    self(data).adopt(*stream);
    self(data).head_deadline_ = recent_time() + self(data).limits_.request_head_timeout;
  } else if (Http2Stream* stream = find(data, id)) {
    stream->block_bytes = stream->block_fields = 0;
  }
  return 0;
}

int Http2Callbacks::on_field(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                             const std::uint8_t* name, std::size_t name_size,
                             const std::uint8_t* value, std::size_t value_size,
                             std::uint8_t /*flags*/, void* data) {
  Http2Stream* stream = find(data, frame->hd.stream_id);
  if (stream == nullptr || stream->failure) return 0;
  const Header field{text_of(name, name_size), trim(text_of(value, value_size))};
  if (auto excess = count_field(*stream, field, self(data).limits_)) {
    fail_stream(data, *stream, std::move(*excess));
  } else if (stream->has_final_head) {
    if (may_be_trailer(field.name)) stream->trailers.add(field.name, field.value);
  } else if (self(data).peer_ == Peer::client) {
    if (auto refusal = read_field(stream->request, field))
      fail_stream(data, *stream, std::move(*refusal));
  } else {
    read_field(stream->response, field);
  }
  return 0;
}

int Http2Callbacks::on_frame(nghttp2_session* session, const nghttp2_frame* frame, void* data) {
  self(data).preface_ = PeerPreface::http2;
  if (frame->hd.type == NGHTTP2_GOAWAY)
    self(data).requires_http1_ = frame->goaway.error_code == NGHTTP2_HTTP_1_1_REQUIRED;
  if (frame->hd.type == NGHTTP2_SETTINGS && (frame->hd.flags & NGHTTP2_FLAG_ACK) != 0)
    self(data).round_trip_.on_settings_acknowledged(Clock::now());
  if (carries_nothing(*frame)) {
    if (++self(data).empty_frames_ <= max_empty_frames) return 0;
    self(data).note_protocol_error(
        fmt::format("over {} frames in a row carry nothing", max_empty_frames));
    return nghttp2_session_terminate_session(session, NGHTTP2_ENHANCE_YOUR_CALM);
  }
  Http2Stream* stream = find(data, frame->hd.stream_id);
  if (stream == nullptr || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
    return 0;
  self(data).last_active_ = recent_time();
  self(data).trusted_until_ = never;
  self(data).empty_frames_ = 0;
  if (frame->hd.type == NGHTTP2_HEADERS && !stream->has_final_head)
    deliver_head(data, *stream, ends_stream(*frame));
  stream->has_ended |= ends_stream(*frame);
  stream->arrival.notify();
  return 0;
}

// nghttp2 resets the stream itself. The request is still handed on, so that its refusal is logged.
int Http2Callbacks::on_invalid_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                                     int error, void* data) {
  Http2Stream* stream = find(data, frame->hd.stream_id);
  if (stream == nullptr) return 0;
  fail_stream(data, *stream,
              malformed(fmt::format("a frame is not valid HTTP/2: {}", nghttp2_strerror(error))));
  if (!stream->has_final_head) deliver_head(data, *stream, true);
  return 0;
}

int Http2Callbacks::on_data(nghttp2_session* session, std::uint8_t /*flags*/, std::int32_t id,
                            const std::uint8_t* bytes, std::size_t size, void* data) {
  Http2Stream* stream = find(data, id);
  if (stream != nullptr && !stream->is_abandoned) stream->receive(text_of(bytes, size));
  return nghttp2_session_consume_connection(session, size);
}

int Http2Callbacks::on_close(nghttp2_session* /*session*/, std::int32_t id, std::uint32_t error,
                             void* data) {
  if (Http2Stream* stream = find(data, id)) {
    stream->retry_hint = retry_hint_of(error, self(data).requires_http1_);
    self(data).close(*stream);
  }
  return 0;
}

int Http2Callbacks::on_frame_sent(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                                  void* data) {
  // Of some breaches nghttp2 tells only the peer. With INTERNAL_ERROR it lets running streams
  // finish.
  if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR &&
      frame->goaway.error_code != NGHTTP2_INTERNAL_ERROR) {
    self(data).note_protocol_error(nghttp2_http2_strerror(frame->goaway.error_code));
  }
  Http2Stream* stream = find(data, frame->hd.stream_id);
  if (stream == nullptr) return 0;
  if (frame->hd.type == NGHTTP2_RST_STREAM &&
      frame->rst_stream.error_code == NGHTTP2_PROTOCOL_ERROR)
    fail_stream(data, *stream, malformed("its frames disagree with its head"));
  const bool is_first_head =
      frame->hd.type == NGHTTP2_HEADERS && !std::exchange(stream->was_head_sent, true);
  // From a near origin, the window can wait until the response turns out to be large.
  if (is_first_head && self(data).peer_ == Peer::origin && !stream->is_abandoned &&
      self(data).round_trip_.may_be_far()) {
    stream->asked_at = Clock::now();
    self(data).widen_window(*stream);
  }
  if (self(data).peer_ == Peer::client && ends_stream(*frame) && !stream->has_ended)
    self(data).stop_upload_soon(*stream);
  return 0;
}

ssize_t Http2Callbacks::send(nghttp2_session* /*session*/, const std::uint8_t* bytes,
                             std::size_t size, int /*flags*/, void* data) {
  if (self(data).stream_.is_congested()) return NGHTTP2_ERR_WOULDBLOCK;
  self(data).stream_.write(text_of(bytes, size));
  return static_cast<ssize_t>(size);
}

ssize_t Http2Callbacks::measure_data(nghttp2_session* session, std::int32_t id,
                                     std::uint8_t* /*buffer*/, std::size_t most,
                                     std::uint32_t* flags, nghttp2_data_source* source,
                                     void* /*data*/) {
  const auto& stream = *static_cast<Http2Stream*>(source->ptr);
  const std::size_t size = std::min(most, stream.unsent.size());
  const bool is_last = stream.is_finished && size == stream.unsent.size();
  // An abandoned stream is reset once what was written before has gone.
  if (size == 0 && !is_last)
    return stream.is_abandoned ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE : NGHTTP2_ERR_DEFERRED;
  *flags |= NGHTTP2_DATA_FLAG_NO_COPY | (is_last ? NGHTTP2_DATA_FLAG_EOF : 0);
  if (is_last && !stream.unsent_trailers.empty()) {
    const FieldBlock block(stream.unsent_trailers);
    if (nghttp2_submit_trailer(session, id, block.data(), block.size()) != 0)
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
  }
  return static_cast<ssize_t>(size);
}

int Http2Callbacks::send_data(nghttp2_session* /*session*/, nghttp2_frame* /*frame*/,
                              const std::uint8_t* header, std::size_t size,
                              nghttp2_data_source* source, void* data) {
  Stream& connection = self(data).stream_;
  if (connection.is_congested()) return NGHTTP2_ERR_WOULDBLOCK;
  auto& stream = *static_cast<Http2Stream*>(source->ptr);
  connection.write(text_of(header, frame_header_bytes));
  connection.write(stream.unsent.view().substr(0, size));
  stream.unsent.consume(size);
  if (stream.unsent.empty()) {
    stream.unsent.rest();
    stream.unsent_charge.release();
  }
  stream.drained.notify();
  self(data).last_active_ = recent_time();
  return 0;
}

}  // namespace postern
