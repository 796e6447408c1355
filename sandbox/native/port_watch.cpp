#include "sandbox/native/port_watch.hpp"

#include <condition_variable>
#include <cstdio>
#include <fstream>

#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

namespace postern::confine {
namespace {

constexpr std::chrono::milliseconds look_interval{500};
constexpr int max_resets_per_look = 1024;

// A raw socket gets the IPv4 header, which has no options in a reset, and never the IPv6 one.
constexpr std::uint32_t tcp_offset(int family) { return family == AF_INET ? 20 : 0; }

}  // namespace

Descriptor open_reset_tap(int family) {
  constexpr std::uint32_t sequence_number = 4;
  constexpr std::uint32_t flags = 13;
  // The answer to a SYN for a closed port is RST and ACK, with sequence number 0 (RFC 9293).
  std::array<sock_filter, 6> code{{
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, tcp_offset(family) + flags),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_RST | TH_ACK, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, tcp_offset(family) + sequence_number),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, UINT16_MAX),
      BPF_STMT(BPF_RET | BPF_K, 0),
  }};
  const sock_fprog filter{code.size(), code.data()};
  Descriptor tap(socket(family, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP));
  if (tap && setsockopt(tap.get(), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0)
    return tap;
  return must_open(eventfd(0, EFD_CLOEXEC), "watch the sandbox's ports");
}

std::set<std::uint16_t> listening_ports(const std::string& process) {
  std::set<std::uint16_t> ports;
  for (const char* name : {"net/tcp", "net/tcp6"}) {
    std::ifstream table(fs::path("/proc") / process / name);
    for (std::string line; std::getline(table, line);) {
      std::uint16_t port = 0;
      unsigned state = 0;
      if (std::sscanf(line.c_str(), "%*d: %*[0-9A-F]:%hx %*s %x", &port, &state) != 2) continue;
      if (state != TCP_LISTEN) break;  // Listeners come first.
      ports.insert(port);
    }
  }
  return ports;
}

PortWatch::PortWatch(pid_t process, Descriptor v4_tap, Descriptor v6_tap)
    : taps_{std::move(v4_tap), std::move(v6_tap)},
      thread_([this, process](const std::stop_token& stop) { watch(stop, process); }) {}

SeenPorts PortWatch::finish() {
  thread_ = {};
  read_taps();
  return std::move(seen_);
}

void PortWatch::watch(const std::stop_token& stop, pid_t process) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  while (!stopped.wait_for(lock, stop, look_interval, [&] { return stop.stop_requested(); })) {
    read_taps();
    seen_.served.merge(listening_ports(std::to_string(process)));
  }
}

void PortWatch::read_taps() {
  for (const auto& [tap, family] :
       {std::pair(taps_[0].get(), AF_INET), {taps_[1].get(), AF_INET6}}) {
    std::array<std::uint8_t, 64> packet{};
    const auto* port = &packet[tcp_offset(family)];
    for (int count = 0;
         count < max_resets_per_look && recv(tap, packet.data(), packet.size(), 0) > 0; ++count)
      seen_.refused.insert(static_cast<std::uint16_t>(port[0] << 8 | port[1]));
  }
}

}  // namespace postern::confine
