// Notices the ports that a sandbox tried, or served, on its own loopback.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <thread>

#include "sandbox/native/system.hpp"

namespace postern::confine {

struct SeenPorts {
  std::set<std::uint16_t> refused;  // Something connected there, and nothing was listening.
  std::set<std::uint16_t> served;
};

// Inside: a raw socket that gets the resets with which the kernel refuses a connection. Where the
// family is missing, a descriptor that never gets any.
Descriptor open_reset_tap(int family);

// The TCP ports on which something listens, in the network namespace of /proc/PROCESS.
std::set<std::uint16_t> listening_ports(const std::string& process);

class PortWatch {
 public:
  // `process` is any of the sandbox's.
  PortWatch(pid_t process, Descriptor v4_tap, Descriptor v6_tap);

  // Ends the watch.
  SeenPorts finish();

 private:
  void watch(const std::stop_token& stop, pid_t process);
  void read_taps();

  std::array<Descriptor, 2> taps_;
  SeenPorts seen_;
  std::jthread thread_;
};

}  // namespace postern::confine
