// Moves bodies between a client and an origin, both ways at once. A piece is taken only when its
// receiver has room, and passed on as soon as it has arrived.
#pragma once

#include "config/limits.hpp"
#include "proxy/net/channel.hpp"
#include "proxy/telemetry/record.hpp"

namespace postern {

// Whoever started a relay, and may have to stop it.
class RevocationWatch {
 public:
  explicit RevocationWatch(Signal& on_change) : rules_changed(on_change) {}

  // Asked after each reload, and at `next_check`.
  virtual std::optional<Refusal> check_revoked() = 0;
  // When the upload must be pulled again, though nothing has arrived.
  virtual Deadline filter_deadline() const { return never; }

  Signal& rules_changed;
  Deadline next_check = never;
  Signal woken;  // Has both bodies pulled again.

 protected:
  ~RevocationWatch() = default;
};

class Relay {
 public:
  Relay(Channel& client, Channel& origin, const Limits& limits, Traffic& traffic,
        RevocationWatch& watch)
      : limits_(limits),
        watch_(watch),
        upload_{client, origin, traffic.sent},
        download_{origin, client, traffic.received} {}

  void start_upload(Body& body);
  // While the response's head is awaited: why it no longer should be, and else a reason to look
  // again.
  std::optional<Refusal> check_before_response() const;
  Wake<4> wait_for_response();
  // The same, while a filter holds the head back.
  std::optional<Refusal> check_upload_and_rules() const;
  Wake<4> wait_for_filter();

  // Until the response has ended.
  Task<std::optional<Refusal>> download(Body& body);
  // Until both directions have.
  Task<std::optional<Refusal>> tunnel(Body& from_client, Body& from_origin);

  std::function<std::optional<Refusal>(Headers&)> on_request_trailers;
  std::function<void(Headers&)> on_response_trailers;

 private:
  struct Direction {
    Channel& from;
    Channel& to;
    std::uint64_t& bytes;
    std::optional<Refusal> failure;
    Task<> task;

    bool is_running() const {
      task.rethrow();
      return task && !task.done();
    }
  };

  void start(Direction& direction, Body& body);
  Task<> pump(Direction& direction, Body& body);
  Wake<4> wait(Deadline deadline, Signal* also = nullptr);
  Deadline response_deadline() const;
  Refusal stalled(std::string_view limit_key) const;

  const Limits& limits_;
  RevocationWatch& watch_;
  Signal changed_;
  Deadline last_active_ = recent_time();
  Direction upload_;
  Direction download_;
};

}  // namespace postern
