#include "proxy/server/relay.hpp"

#include <fmt/core.h>

#include "proxy/net/raw_channel.hpp"

namespace postern {

Task<> Relay::pump(Direction& direction, Body& body) {
  const bool is_download = &direction == &download_;
  Channel& to = direction.to;
  for (auto room = to.room(); room != Channel::Room::never; room = to.room()) {
    if (room == Channel::Room::none_yet) {
      co_await to.drained();
      last_active_ = recent_time();
      continue;
    }
    const auto piece = body.take();
    if (!piece) {
      direction.failure = piece.error();
      co_return;
    }
    if (piece->is_end()) {
      Headers& trailers = direction.from.trailers();
      if (!is_download && on_request_trailers && !trailers.empty())
        direction.failure = on_request_trailers(trailers);
      if (direction.failure) co_return;
      if (is_download && on_response_trailers && !trailers.empty()) on_response_trailers(trailers);
      // Send close_notify only if the peer did.
      if (direction.from.lacks_close_notify()) to.omit_close_notify();
      to.finish(trailers);
      while (to.holds_unsent()) co_await to.drained();
      co_return;
    }
    if (piece->has_bytes()) {
      to.write(piece->bytes);
      direction.bytes += piece->bytes.size();
      last_active_ = recent_time();
    } else {
      co_await wait_until(is_download ? never : watch_.filter_deadline(), &direction.from.arrival(),
                          &watch_.woken);
    }
  }
  // An origin that stops reading may still have an answer, such as a 413.
  if (is_download) direction.failure = lost(Peer::client);
}

void Relay::start(Direction& direction, Body& body) {
  direction.task = pump(direction, body);
  direction.task.start(changed_);
}

void Relay::start_upload(Body& body) { start(upload_, body); }

Refusal Relay::stalled(std::string_view limit_key) const {
  const bool waits_for_client =
      download_.to.room() != Channel::Room::some ||
      (upload_.is_running() && !download_.task && upload_.to.room() == Channel::Room::some);
  return {waits_for_client ? Reason::client_timeout : Reason::upstream_timeout,
          fmt::format("the {} was silent for too long (limits.{})",
                      waits_for_client ? "client" : "origin", limit_key)};
}

Wake<4> Relay::wait(Deadline deadline, Signal* also) {
  return wait_until(std::min(deadline, watch_.next_check), &changed_, &watch_.rules_changed,
                    &watch_.woken, also);
}

Deadline Relay::response_deadline() const {
  return last_active_ +
         (upload_.is_running() ? limits_.stream_idle_timeout : limits_.response_head_timeout);
}

std::optional<Refusal> Relay::check_upload_and_rules() const {
  return upload_.failure ? upload_.failure : watch_.check_revoked();
}

Wake<4> Relay::wait_for_filter() { return wait(watch_.filter_deadline()); }

std::optional<Refusal> Relay::check_before_response() const {
  if (auto refusal = check_upload_and_rules()) return refusal;
  if (recent_time() < response_deadline()) return std::nullopt;
  return stalled(upload_.is_running() ? "stream_idle_timeout" : "response_head_timeout");
}

Wake<4> Relay::wait_for_response() { return wait(response_deadline(), &download_.from.arrival()); }

Task<std::optional<Refusal>> Relay::download(Body& body) {
  last_active_ = recent_time();
  start(download_, body);
  while (download_.is_running()) {
    if (auto refusal = check_upload_and_rules()) co_return refusal;
    if (recent_time() >= last_active_ + limits_.stream_idle_timeout)
      co_return stalled("stream_idle_timeout");
    co_await wait(last_active_ + limits_.stream_idle_timeout);
  }
  co_return download_.failure;
}

Task<std::optional<Refusal>> Relay::tunnel(Body& from_client, Body& from_origin) {
  last_active_ = recent_time();
  start(upload_, from_client);
  start(download_, from_origin);
  while (!upload_.failure && !download_.failure &&
         (upload_.is_running() || download_.is_running())) {
    if (auto refusal = watch_.check_revoked()) co_return refusal;
    // Once one side has finished, the other may simply have gone.
    const bool is_open = upload_.is_running() && download_.is_running();
    const Deadline deadline =
        last_active_ + (is_open ? limits_.tunnel_idle_timeout : limits_.stream_idle_timeout);
    if (recent_time() >= deadline)
      co_return stalled(is_open ? "tunnel_idle_timeout" : "stream_idle_timeout");
    co_await wait(deadline);
  }
  co_return upload_.failure ? upload_.failure : download_.failure;
}

}  // namespace postern
