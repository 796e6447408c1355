// A whole connection as a channel: for tunnels, and for what follows an upgrade.
#pragma once

#include "proxy/net/channel.hpp"
#include "proxy/net/stream.hpp"

namespace postern {

enum class Peer : std::uint8_t { client, origin };

// The refusal for a peer that went away too early.
Refusal lost(Peer peer);

Result<Piece> take_raw(Stream& stream, Peer peer);
Channel::Room room_in(const Stream& stream);

class RawChannel final : public Channel {
 public:
  RawChannel(Stream& stream, Peer peer) : stream_(stream), peer_(peer) {}
  ~RawChannel() override {
    if (!is_finished_) stream_.abort();
  }

  Result<Piece> take() override { return take_raw(stream_, peer_); }
  bool lacks_close_notify() const override { return stream_.lacks_close_notify(); }
  void omit_close_notify() override { stream_.omit_close_notify(); }
  Signal& arrival() override { return stream_.readable(); }
  Room room() override { return room_in(stream_); }
  Signal& drained() override { return stream_.drained(); }
  void write(std::string_view bytes) override { stream_.write(bytes); }
  void finish(const Headers& /*trailers*/) override {
    is_finished_ = true;
    stream_.finish();
  }
  bool holds_unsent() const override { return !stream_.is_flushed(); }

 private:
  Stream& stream_;
  Peer peer_;
  bool is_finished_ = false;
};

}  // namespace postern
