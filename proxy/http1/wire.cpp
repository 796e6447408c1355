#include "proxy/http1/wire.hpp"

namespace postern {

Refusal Http1Wire::attribute_to_peer(Refusal refusal) const {
  if (peer_ == Peer::client) return refusal;
  return {Reason::upstream_protocol, "the origin's response is malformed: " + refusal.message};
}

Result<bool> Http1Wire::read_head(Http1Parser& parser) {
  while (true) {
    std::string_view input = stream_.input();
    const auto complete = parser.read_head(input);
    stream_.consume(stream_.input().size() - input.size());
    if (!complete) return attribute_to_peer(complete.error());
    if (*complete) return true;
    const auto read = stream_.fill();
    if (read == Stream::Read::none_yet) return false;
    if (read != Stream::Read::more) return lost(peer_);
  }
}

Result<Piece> Http1Wire::read_body(Http1Parser& parser) {
  is_read_until_close_ = is_upgraded_ || parser.needs_close();
  if (is_read_until_close_) return take_raw(stream_, peer_);
  while (true) {
    std::string_view input = stream_.input();
    auto piece = parser.read_body(input);
    stream_.consume(stream_.input().size() - input.size());
    if (!piece) return attribute_to_peer(piece.error());
    if (piece->kind != Piece::Kind::none_yet) return piece;
    const auto read = stream_.fill();
    if (read == Stream::Read::none_yet) return piece;
    if (read != Stream::Read::more) return lost(peer_);
  }
}

void Http1Wire::begin_body(const Head& head, Framing framing) {
  framing_ = framing;
  left_ = framing == Framing::length ? head.content_length.value_or(0) : 0;
}

void Http1Wire::write(std::string_view bytes) {
  if (bytes.empty() || framing_ == Framing::none) return;
  if (framing_ == Framing::length) {
    // Bytes past the declared length would be read as another message.
    if (bytes.size() > left_) throw std::logic_error("a body is longer than its head declared");
    left_ -= bytes.size();
  }
  if (framing_ == Framing::chunked) stream_.write(write_chunk_start(bytes.size()));
  stream_.write(bytes);
  if (framing_ == Framing::chunked) stream_.write("\r\n");
}

void Http1Wire::finish(const Headers& trailers) {
  if (left_ > 0) throw std::logic_error("a body is shorter than its head declared");
  if (framing_ == Framing::chunked) stream_.write(write_last_chunk(trailers));
  if (framing_ == Framing::until_close) stream_.finish();
  is_finished_ = true;
}

void Http1Wire::upgrade() {
  is_upgraded_ = true;
  is_finished_ = false;
  framing_ = Framing::until_close;
}

}  // namespace postern
