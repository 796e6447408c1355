// The sockets and the network namespace of every process. A process gains neither while it sleeps,
// so only those that have had the CPU since the last look are read again.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace postern {

class ProcessTable {
 public:
  // The kernel counts a running process's time only at its next tick, so one that has just woken
  // can still look asleep. `everything` is for when that may have hidden a socket.
  enum class Reread : std::uint8_t { those_that_ran, everything };
  void refresh(Reread which);

  // Of the socket with this inode.
  std::set<int> holders_of(std::uint32_t socket) const;
  // Each namespace's name, and the processes in it.
  std::map<std::string, std::vector<int>> networks() const;

 private:
  struct Process {
    std::optional<std::chrono::nanoseconds> cpu_time;
    std::chrono::steady_clock::time_point last_ran;
    std::chrono::steady_clock::time_point last_read;
    std::vector<std::uint32_t> sockets;  // Sorted.
    std::string network;
  };

  std::map<int, Process> processes_;
};

}  // namespace postern
