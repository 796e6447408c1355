#include "proxy/net/raw_channel.hpp"

namespace postern {

Refusal lost(Peer peer) {
  if (peer == Peer::client)
    return {Reason::client_closed, "the client left before the exchange was complete"};
  return {Reason::upstream_reset,
          "the origin ended the connection before its response was complete"};
}

Result<Piece> take_raw(Stream& stream, Peer peer) {
  switch (stream.input().empty() ? stream.fill() : Stream::Read::more) {
    case Stream::Read::more: break;
    case Stream::Read::none_yet: return Piece::none_yet();
    case Stream::Read::closed: return Piece::end();
    case Stream::Read::broken: return lost(peer);
  }
  const auto bytes = stream.input();
  stream.consume(bytes.size());
  return Piece::of(bytes);
}

Channel::Room room_in(const Stream& stream) {
  if (stream.cannot_write()) return Channel::Room::never;
  return stream.is_congested() ? Channel::Room::none_yet : Channel::Room::some;
}

}  // namespace postern
