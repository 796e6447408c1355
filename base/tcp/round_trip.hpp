// What the kernel has measured of a TCP connection.
#pragma once

#include <chrono>

namespace postern {

// Zero for what is no TCP socket.
struct TcpRoundTrip {
  std::chrono::microseconds smoothed;
  std::chrono::microseconds least;
};
TcpRoundTrip tcp_round_trip(int socket);

}  // namespace postern
