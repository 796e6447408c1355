#include "guest/network_relay.hpp"

#include <thread>

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
// After netinet/in.h, whose names it would otherwise define again.
#include <linux/netfilter_ipv4.h>

#include "proxy/identity/socket_owner.hpp"
#include "sandbox/native/loopback.hpp"

namespace postern::guest {
namespace {

using namespace confine;

constexpr std::uint16_t resolver_port = 53;

SocketAddress address_by(int (*ask)(int, sockaddr*, socklen_t*), int socket) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  ask(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return {IpAddress::from_v4(&address.sin_addr), ntohs(address.sin_port)};
}

// With bind(2) or connect(2).
bool on_loopback(int (*act)(int, const sockaddr*, socklen_t), const Descriptor& socket, int family,
                 std::uint16_t port) {
  const sockaddr_in v4{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  const sockaddr_in6 v6{
      .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
  return (family == AF_INET
              ? act(socket.get(), reinterpret_cast<const sockaddr*>(&v4), sizeof v4)
              : act(socket.get(), reinterpret_cast<const sockaddr*>(&v6), sizeof v6)) == 0;
}

void make_blocking(const Descriptor& socket) { fcntl(socket.get(), F_SETFL, 0); }

std::string header_for_loopback(std::uint16_t port) {
  return encode(Opening{.address = INADDR_LOOPBACK, .port = port});
}

// Over TCP, a DNS message has its length before it.
std::string ask_over_tcp(Multiplexer& host, const std::string& query) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return {};
  const Descriptor own(ends[0]);
  host.open(header_for_loopback(resolver_port), Descriptor(ends[1]));
  std::uint16_t length = htons(static_cast<std::uint16_t>(query.size()));
  const std::string framed = encode(length) + query;
  std::string_view rest = framed;
  if (!write_all(own.get(), rest) ||
      recv(own.get(), &length, sizeof length, MSG_WAITALL) != sizeof length)
    return {};
  std::string answer(ntohs(length), '\0');
  return recv(own.get(), answer.data(), answer.size(), MSG_WAITALL) == std::ssize(answer) ? answer
                                                                                          : "";
}

}  // namespace

NetworkRelay::NetworkRelay(std::vector<Descriptor> sockets, Multiplexer& host)
    : sockets_(std::move(sockets)),
      host_(host),
      socket_maker_(std::move(sockets_.at(socket_maker))),
      conntrack_(sockets_[conntrack].get()),
      socket_table_(sockets_[socket_table].get()) {}

void NetworkRelay::start() {
  constexpr int resolvers = 4;
  make_blocking(sockets_[transparent]);
  make_blocking(sockets_[dns_udp]);
  std::thread(&NetworkRelay::accept_connections, this).detach();
  for (int count = 0; count < resolvers; ++count)
    std::thread(&NetworkRelay::answer_queries, this).detach();
}

Claim NetworkRelay::caller_of(int client, const SocketAddress& original) {
  const SocketAddress peer = address_by(getpeername, client);
  const auto source = conntrack_.true_source(peer, address_by(getsockname, client));
  std::vector<std::uint32_t> inodes;
  if (const auto inode = socket_table_.find(source.value_or(peer), original))
    inodes.push_back(*inode);
  ProcessInfo process;
  for (const auto which :
       {ProcessTable::Reread::those_that_ran, ProcessTable::Reread::everything}) {
    if (!process.executables.empty()) break;
    processes_.refresh(which);
    Descriptions descriptions;
    process = owner_of(inodes, processes_, descriptions);
  }
  Claim claim{.why_unknown = process.why_unknown};
  for (const auto& [path, pid, stamp] : process.executables)
    claim.executables.push_back(
        {path, stamp.size, stamp.changed_seconds, stamp.changed_nanoseconds});
  while (encode(claim).size() > Claim::max_bytes) claim.executables.pop_back();
  return claim;
}

void NetworkRelay::accept_connections() {
  while (true) {
    Descriptor client(accept4(sockets_[transparent].get(), nullptr, nullptr, SOCK_CLOEXEC));
    sockaddr_in to{};
    socklen_t size = sizeof to;
    if (!client || getsockopt(client.get(), SOL_IP, SO_ORIGINAL_DST, &to, &size) != 0) continue;
    const std::string header = encode(Opening{
        .address = ntohl(to.sin_addr.s_addr),
        .port = ntohs(to.sin_port),
        .caller = caller_of(client.get(), {IpAddress::from_v4(&to.sin_addr), ntohs(to.sin_port)})});
    host_.open(header, std::move(client));
  }
}

void NetworkRelay::answer_queries() {
  while (true) {
    std::string query(4096, '\0');
    sockaddr_in client{};
    socklen_t size = sizeof client;
    auto* address = reinterpret_cast<sockaddr*>(&client);
    query.resize(std::max<ssize_t>(
        recvfrom(sockets_[dns_udp].get(), query.data(), query.size(), 0, address, &size), 0));
    const std::string answer = query.empty() ? "" : ask_over_tcp(host_, query);
    if (!answer.empty())
      sendto(sockets_[dns_udp].get(), answer.data(), answer.size(), 0, address, size);
  }
}

std::vector<Descriptor> NetworkRelay::listen_inside(std::uint16_t port) {
  std::vector<Descriptor> listeners;
  if (port == resolver_port) {
    listeners.push_back(std::move(sockets_[dns_tcp]));
    return listeners;
  }
  for (const int family : {AF_INET, AF_INET6}) {
    Descriptor socket = socket_maker_.make(family);
    const int on = 1;
    setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (on_loopback(bind, socket, family, port) && listen(socket.get(), SOMAXCONN) == 0)
      listeners.push_back(std::move(socket));
  }
  return listeners;
}

void NetworkRelay::forward(const std::set<std::uint16_t>& host_ports) {
  std::set headers{header_for_loopback(resolver_port)};
  for (const std::uint16_t port : host_ports) headers.insert(header_for_loopback(port));
  host_.listen(headers, [this](const std::string& header) {
    return listen_inside(decode<Opening>(header).port);
  });
}

Descriptor NetworkRelay::connect_inside(std::uint16_t port) {
  for (const int family : {AF_INET, AF_INET6}) {
    Descriptor socket = socket_maker_.make(family);
    if (!socket) continue;
    // On loopback the answer comes at once, unless the server's backlog is full.
    pollfd answer{socket.get(), POLLOUT, 0};
    if (on_loopback(connect, socket, family, port)) return socket;
    if (errno == EINPROGRESS && poll(&answer, 1, 20) >= 0 && (answer.revents & POLLERR) == 0)
      return socket;
  }
  return Descriptor();
}

}  // namespace postern::guest
