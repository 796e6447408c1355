// One side of one exchange, whatever carries it: a body to take, and a body to write. A channel
// that is destroyed before finish() resets its peer.
#pragma once

#include <functional>

#include "filters/http/body.hpp"
#include "filters/http/message.hpp"
#include "proxy/net/task.hpp"

namespace postern {

class Channel : public Body {
 public:
  // After `none_yet`.
  virtual Signal& arrival() = 0;
  // After `end`.
  Headers& trailers() { return trailers_; }
  // After `end`: the body ended with its connection, and TLS had no close_notify.
  virtual bool lacks_close_notify() const { return false; }

  enum class Room : std::uint8_t { some, none_yet, never };
  virtual Room room() = 0;
  // After `none_yet`.
  virtual Signal& drained() = 0;
  virtual void write(std::string_view bytes) = 0;
  virtual void finish(const Headers& trailers) = 0;
  // Before finish(), which then sends none if the body ends with the connection.
  virtual void omit_close_notify() {}
  // Destroying the channel now would lose bytes that were written.
  virtual bool holds_unsent() const { return false; }

 private:
  Headers trailers_;
};

// Towards the workload.
class Downstream : public Channel {
 public:
  // Any interim heads, then the final one. After an upgrade, both bodies are the raw bytes.
  virtual void send_head(const Response& response) = 0;
  virtual bool is_http2() const = 0;
  // For an exchange that is being cancelled: what the client did wrong, unless it simply left.
  virtual std::optional<Refusal> fault() const { return std::nullopt; }

  void send_reply(const Reply& reply) {
    send_head(reply.head);
    write(reply.body);
    finish({});
  }
};

// Towards the origin.
class Upstream : public Channel {
 public:
  // Before send_head(). A flow-control window starts at the size that is kept there, and leaves its
  // own, so that a client that has kept up does not start small for each response.
  virtual void keep_window_in(std::size_t& /*size*/) {}
  virtual void send_head(const Request& request) = 0;
  // Nothing while none has arrived.
  virtual Result<std::optional<Response>> take_head() = 0;

  // After take_head() has failed: how far the request can have got.
  enum class RetryHint : std::uint8_t {
    unprocessed,  // The origin has said so, or was sent nothing.
    needs_http1,  // The origin has declined it in HTTP/2 (RFC 9113, section 7).
    stale,        // A connection that had been used before ended without a byte of response.
    unknown,
  };
  virtual RetryHint retry_hint() const = 0;
};

// Serves one request. With a refusal, the request holds whatever could be read of it.
using RequestHandler =
    std::function<Task<>(Downstream& client, Request& request, std::optional<Refusal> refusal)>;

// Asks the connections of a worker to end as soon as they are idle.
struct Drain {
  bool has_begun = false;
  // Gentler: each ends after an exchange, when its client can be told, so no request is lost.
  bool is_retiring = false;
  Signal begun;  // For either.
};

}  // namespace postern
