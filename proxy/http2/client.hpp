// HTTP/2 towards an origin: one connection that many exchanges share.
#pragma once

#include "proxy/http2/session.hpp"

namespace postern {

class Http2Client : public std::enable_shared_from_this<Http2Client> {
 public:
  Http2Client(std::unique_ptr<Stream> stream, const Limits& limits,
              const RelayAccount& account = {});

  // Before run(): exchanges prefaces, to learn whether the origin speaks HTTP/2 at all.
  Task<PeerPreface> exchange_prefaces();
  // Until the connection ends, or has been idle for long enough.
  Task<> run();
  bool has_room() const { return session_.has_room(); }
  std::unique_ptr<Upstream> open();
  bool is_idle() const { return session_.open_streams() == 0 && !is_retired_; }
  // It ends as soon as it is idle.
  void retire();

 private:
  bool has_room_in_batch() const;

  std::unique_ptr<Stream> stream_;
  const Limits& limits_;
  Http2Session session_;
  bool is_retired_ = false;
  Signal retired_;
};

}  // namespace postern
