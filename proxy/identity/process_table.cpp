#include "proxy/identity/process_table.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>
#include <unistd.h>

#include "proxy/identity/procfs.hpp"

namespace postern {
namespace {

// Longer than the kernel's tick, at its slowest.
constexpr std::chrono::milliseconds time_to_fall_asleep{20};

}  // namespace

void ProcessTable::refresh(Reread which) {
  const auto now = std::chrono::steady_clock::now();
  const int self = getpid();
  std::map<int, Process> before = std::exchange(processes_, {});
  for (const int pid : list_processes()) {
    if (pid == self) continue;
    auto known = before.extract(pid);
    Process& process =
        known ? processes_.insert(processes_.end(), std::move(known))->second : processes_[pid];
    const auto cpu_time = cpu_time_of(pid);
    if (std::exchange(process.cpu_time, cpu_time) != cpu_time || !cpu_time) process.last_ran = now;
    if (which == Reread::those_that_ran &&
        process.last_read > process.last_ran + time_to_fall_asleep)
      continue;
    process.last_read = now;
    process.sockets = sockets_of(pid);
    std::ranges::sort(process.sockets);
    process.network = read_link(fmt::format("/proc/{}/ns/net", pid));
  }
}

std::set<int> ProcessTable::holders_of(std::uint32_t socket) const {
  std::set<int> holders;
  for (const auto& [pid, process] : processes_) {
    if (std::ranges::binary_search(process.sockets, socket)) holders.insert(pid);
  }
  return holders;
}

std::map<std::string, std::vector<int>> ProcessTable::networks() const {
  std::map<std::string, std::vector<int>> networks;
  for (const auto& [pid, process] : processes_) {
    if (!process.network.empty()) networks[process.network].push_back(pid);
  }
  return networks;
}

}  // namespace postern
