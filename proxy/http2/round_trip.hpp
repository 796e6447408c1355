// The round-trip time to an HTTP/2 peer.
//
// TCP's figure ends at the first proxy or VPN gateway that terminates the connection, so the time
// that the peer took to acknowledge our SETTINGS is used too. TCP's follows later congestion.
#pragma once

#include <algorithm>
#include <chrono>

#include "proxy/net/signal.hpp"
#include "proxy/net/socket.hpp"

namespace postern {

class RoundTrip {
 public:
  explicit RoundTrip(int socket) : socket_(socket) {}

  void on_settings_acknowledged(Deadline now) { quickest_ = std::min(quickest_, now - began_); }
  bool are_settings_acknowledged() const { return quickest_ != Clock::duration::max(); }
  // Corrects an acknowledgement that a busy peer sent late.
  void on_answer(Clock::duration after) {
    if (are_settings_acknowledged()) quickest_ = std::min(quickest_, after);
  }
  // True until the peer has answered.
  bool may_be_far() const { return quickest_ >= far_round_trip; }

  Clock::duration estimate(Deadline now) {
    if (now >= next_reading_) {
      of_tcp_ = tcp_round_trip(socket_).smoothed;
      next_reading_ = now + std::chrono::milliseconds(100);
    }
    return std::max({scheduling_delay, of_tcp_, std::min(quickest_, now - began_)});
  }

 private:
  // Even a peer on this machine has to wait for a CPU.
  static constexpr Clock::duration scheduling_delay = std::chrono::milliseconds(1);

  int socket_;
  Deadline began_ = Clock::now();
  Clock::duration quickest_ = Clock::duration::max();
  Clock::duration of_tcp_{};
  Deadline next_reading_;
};

}  // namespace postern
