#include "proxy/listeners/listeners.hpp"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <fmt/core.h>

#include "proxy/dns/transport.hpp"
#include "proxy/net/socket.hpp"
#include "sandbox/firewall/rules.hpp"

namespace postern {
namespace {

constexpr Metric accept_errors{
    "postern_accept_errors_total",
    "Times that a connection could not be accepted for lack of descriptors or memory."};
constexpr std::chrono::milliseconds back_off{100};
constexpr int accepts_per_turn = 64;

template <class Sockets>
auto by_name(Sockets& listeners) {
  return std::array{std::pair(socket_name::explicit_proxy, &listeners.explicit_proxy),
                    std::pair(socket_name::transparent, &listeners.transparent),
                    std::pair(socket_name::dns_tcp, &listeners.dns_tcp),
                    std::pair(socket_name::admin, &listeners.admin)};
}

// A port that the kernel chose stays the same too.
Descriptor take_inherited(NamedDescriptors& inherited, std::string_view name,
                          const SocketAddress& address) {
  return take_if(inherited, [&](const NamedDescriptor& one) {
    if (one.first == socket_name::control || one.first == socket_name::dns_answers) return false;
    const SocketAddress bound = local_address(one.second.get());
    if (address.port == 0) return one.first == name && bound.ip == address.ip;
    return bound == address &&
           (one.first == socket_name::dns_udp) == (name == socket_name::dns_udp);
  });
}

Descriptor open_spare() { return Descriptor(::open("/", O_PATH | O_CLOEXEC)); }

bool is_shortage(int error) {
  return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM;
}

}  // namespace

void Listeners::add(const ListenSettings& settings, Bind binding) {
  const auto listen = [&](std::string_view name, const SocketAddress& address) {
    if (Descriptor old = take_inherited(inherited, name, address)) return old;
    return name == socket_name::dns_udp ? bind_datagrams(address) : listen_on(address, binding);
  };
  for (const auto& address : settings.explicit_proxy)
    explicit_proxy.push_back(listen(socket_name::explicit_proxy, address));
  for (const auto& address : settings.transparent)
    transparent.push_back(listen(socket_name::transparent, address));
  for (const auto& address : settings.admin) admin.push_back(listen(socket_name::admin, address));
  for (const auto& address : settings.dns) {
    dns_tcp.push_back(listen(socket_name::dns_tcp, address));
    dns_udp.push_back(listen(socket_name::dns_udp, local_address(dns_tcp.back().get())));
  }
}

NamedDescriptors Listeners::named() && {
  inherited.clear();
  NamedDescriptors all;
  for (const auto& [name, sockets] : by_name(*this)) {
    for (auto& socket : *sockets) all.emplace_back(name, std::move(socket));
  }
  for (auto& socket : dns_udp) all.emplace_back(socket_name::dns_udp, std::move(socket));
  return all;
}

std::vector<SocketAddress> Listeners::addresses() const {
  std::vector<SocketAddress> all;
  for (const auto& [name, sockets] : by_name(*this)) {
    for (const auto& socket : *sockets) all.push_back(local_address(socket.get()));
  }
  return all;
}

std::string Listeners::text() const {
  std::string text;
  for (const auto& [name, sockets] : by_name(*this)) {
    for (const auto& socket : *sockets)
      text +=
          fmt::format("{}{}={}", text.empty() ? "" : " ", name, local_address(socket.get()).text());
  }
  return text;
}

void listen_for_redirects(const IpAddress& address, const ListenSettings& given,
                          Listeners& listeners) {
  const auto unless_among = [&](const std::vector<SocketAddress>& others, std::uint16_t port) {
    const auto covers = [&](const SocketAddress& other) {
      return other.port == port && other.ip.is_v4() == address.is_v4() &&
             (other.ip == address || other.ip.is_unspecified());
    };
    return std::ranges::any_of(others, covers) ? std::vector<SocketAddress>()
                                               : std::vector{SocketAddress{address, port}};
  };
  const auto ports = RedirectPorts::of(given);
  // Podman's gateway has its address only while a container runs.
  listeners.add({.transparent = unless_among(given.transparent, ports.transparent),
                 .dns = unless_among(given.dns, ports.dns)},
                Bind::even_if_absent);
}

Acceptor::Acceptor(Health& health, Metrics& metrics)
    : health_(health), errors_(metrics.counter(accept_errors)), spare_(open_spare()) {}

void Acceptor::take_waiting(const Descriptor& listener, const Take& take) {
  for (int count = 0; count <= SOMAXCONN; ++count) {
    NativeAddress peer;
    Descriptor accepted(
        accept4(listener.get(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!accepted) return;
    take(std::move(accepted), from_native(*peer.get()));
  }
}

Task<> Acceptor::run(Descriptor listener, Take take, bool reports_health) {
  AsyncFd socket(std::move(listener));
  bool is_short = false;
  for (int count = 1;; ++count) {
    NativeAddress peer;
    Descriptor accepted(
        accept4(socket.get(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    const int error = accepted ? 0 : errno;
    try {
      if (accepted) take(std::move(accepted), from_native(*peer.get()));
    } catch (const std::bad_alloc&) {
      errors_.add();  // That connection is closed.
    }
    if (is_shortage(error) && reports_health && spare_) {
      spare_ = Descriptor();
    } else if (is_shortage(error)) {
      if (!reports_health) {
        is_short = true;
        errors_.add();
        health_.fail("accepting", error_text(error));
      }
      co_await wait_until(Clock::now() + back_off);
      if (!spare_ && !reports_health) spare_ = open_spare();
    } else if (error == EAGAIN || count % accepts_per_turn == 0) {
      if (error == EAGAIN && std::exchange(is_short, false)) health_.recover("accepting");
      socket.read_would_block();
      co_await socket.readable();
    }
  }
}

}  // namespace postern
