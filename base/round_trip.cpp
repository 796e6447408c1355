#include "base/round_trip.hpp"

#include <algorithm>

#include <netinet/in.h>
// The C library's tcp_info lacks the least round trip, and its header clashes with this one.
#include <linux/tcp.h>

namespace postern {

TcpRoundTrip tcp_round_trip(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  return {std::chrono::microseconds(info.tcpi_rtt),
          std::chrono::microseconds(std::min(info.tcpi_min_rtt, info.tcpi_rtt))};
}

}  // namespace postern
