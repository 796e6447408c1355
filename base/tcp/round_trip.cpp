#include "base/tcp/round_trip.hpp"

#include <algorithm>

#include <netinet/in.h>
// The C library's tcp_info lacks the least round trip. Its header, which Asio includes, clashes
// with this one, so this file has a folder of its own.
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
