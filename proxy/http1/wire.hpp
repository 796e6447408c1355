// One message in each direction on an HTTP/1 connection: what both sides of the proxy share.
#pragma once

#include "proxy/http1/parser.hpp"
#include "proxy/http1/writer.hpp"
#include "proxy/net/raw_channel.hpp"

namespace postern {

class Http1Wire {
 public:
  Http1Wire(Stream& stream, Peer peer) : stream_(stream), peer_(peer) {}

  // True once the head is complete.
  Result<bool> read_head(Http1Parser& parser);
  Result<Piece> read_body(Http1Parser& parser);
  bool lacks_close_notify() const { return is_read_until_close_ && stream_.lacks_close_notify(); }

  void begin_body(const Head& head, Framing framing);
  void write(std::string_view bytes);
  void omit_close_notify() {
    if (framing_ == Framing::until_close) stream_.omit_close_notify();
  }
  void finish(const Headers& trailers);
  // The whole message has been written, at the length that its head declared.
  bool is_finished() const { return is_finished_; }

  // From here on, both bodies are the connection's raw bytes.
  void upgrade();
  bool is_upgraded() const { return is_upgraded_; }

 private:
  Refusal attribute_to_peer(Refusal refusal) const;

  Stream& stream_;
  Peer peer_;
  Framing framing_ = Framing::none;
  std::uint64_t left_ = 0;
  bool is_read_until_close_ = false;
  bool is_finished_ = false;
  bool is_upgraded_ = false;
};

}  // namespace postern
