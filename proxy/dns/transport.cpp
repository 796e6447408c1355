#include "proxy/dns/transport.hpp"

#include <array>
#include <cstring>

#include <fmt/core.h>
#include <netinet/in.h>

#include "proxy/dns/message.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/net/stream.hpp"

namespace postern {
namespace {

// Then the worker's connections have a turn.
constexpr int queries_per_turn = 32;
constexpr int on = 1;

// A client drops a reply from another address than the one it asked, and a socket that is bound to
// every address would let the route choose. So the query's destination becomes the reply's source.
void reply_from_destination(cmsghdr& control) {
  if (control.cmsg_level == IPPROTO_IP) {
    auto& info = *reinterpret_cast<in_pktinfo*>(CMSG_DATA(&control));
    info = {.ipi_spec_dst = info.ipi_addr};
  } else {
    auto& info = *reinterpret_cast<in6_pktinfo*>(CMSG_DATA(&control));
    if (!IN6_IS_ADDR_LINKLOCAL(&info.ipi6_addr)) info.ipi6_ifindex = 0;
  }
}

// False if none was waiting.
bool serve_datagram(int socket, const DnsHandler& handler) {
  std::array<char, max_dns_query_bytes + 1> query;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in6_pktinfo))> control{};
  NativeAddress peer;
  iovec bytes{query.data(), query.size()};
  msghdr message{peer.get(), peer.size, &bytes, 1, control.data(), control.size()};
  const ssize_t size = recvmsg(socket, &message, 0);
  if (size < 0) return errno != EAGAIN;

  std::string reply =
      handler({query.data(), static_cast<std::size_t>(size)}, from_native(*peer.get()).ip);
  if (reply.empty()) return true;
  if (cmsghdr* destination = CMSG_FIRSTHDR(&message)) reply_from_destination(*destination);
  bytes = {reply.data(), reply.size()};
  // If there is no room for it, the client asks again.
  sendmsg(socket, &message, 0);
  return true;
}

// RFC 1035, section 4.2.2: each message follows its length, in two bytes.
std::optional<std::string_view> first_message(std::string_view input) {
  if (input.size() < 2) return std::nullopt;
  const std::size_t size =
      static_cast<std::uint8_t>(input[0]) << 8 | static_cast<std::uint8_t>(input[1]);
  // One that is too long is refused from its start.
  const std::size_t needed = std::min(size, max_dns_query_bytes + 1);
  return input.size() - 2 >= needed ? std::optional(input.substr(2, needed)) : std::nullopt;
}

void write_message(Stream& stream, std::string_view message) {
  const std::array length{static_cast<char>(message.size() >> 8),
                          static_cast<char>(message.size())};
  stream.write({length.data(), length.size()});
  stream.write(message);
}

}  // namespace

Descriptor bind_datagrams(const SocketAddress& address) {
  auto native = NativeAddress::of(address);
  Descriptor bound(socket(native.family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (bound && !address.ip.is_v4())
    setsockopt(bound.get(), IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
  // The TCP listener on the same address decides whether it has to be present.
  if (bound) setsockopt(bound.get(), IPPROTO_IP, IP_FREEBIND, &on, sizeof on);
  if (bound && bind(bound.get(), native.get(), native.size) == 0) return bound;
  throw std::runtime_error(
      fmt::format("cannot listen on {} for UDP: {}", address.text(), error_text()));
}

Task<> serve_dns_datagrams(Descriptor bound, DnsHandler handler) {
  if (setsockopt(bound.get(), IPPROTO_IPV6, IPV6_RECVPKTINFO, &on, sizeof on) != 0)
    setsockopt(bound.get(), IPPROTO_IP, IP_PKTINFO, &on, sizeof on);
  AsyncFd socket(std::move(bound));
  for (int count = 1;; ++count) {
    if (serve_datagram(socket.get(), handler) && count % queries_per_turn != 0) continue;
    socket.read_would_block();
    co_await socket.readable();
  }
}

Task<> serve_dns_stream(Descriptor accepted, IpAddress source, DnsHandler handler,
                        const Limits& limits, Drain& drain) {
  Stream stream{AsyncFd(std::move(accepted))};
  Deadline deadline = Clock::now() + limits.handshake_timeout;
  for (int count = 1; !drain.has_begun && !stream.cannot_write(); ++count) {
    if (count % queries_per_turn == 0) co_await next_turn();
    if (stream.is_congested()) {
      if (!co_await wait_until(deadline, &stream.drained(), &drain.begun)) co_return;
    } else if (const auto query = first_message(stream.input())) {
      const std::string reply = handler(*query, source);
      if (!reply.empty()) write_message(stream, reply);
      if (reply.empty() || query->size() > max_dns_query_bytes) break;
      stream.consume(2 + query->size());
      if (!drain.is_retiring) deadline = Clock::now() + limits.handshake_timeout;
      if (Clock::now() >= deadline) break;
    } else if (const auto read = stream.fill(); read != Stream::Read::more) {
      if (read != Stream::Read::none_yet) break;
      if (!co_await wait_until(deadline, &stream.readable(), &drain.begun)) break;
    }
  }
  co_await stream.flush(limits.linger_timeout);
}

}  // namespace postern
