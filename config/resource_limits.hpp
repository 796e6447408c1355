// What a sandbox may use of the host.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace postern {

struct ResourceLimits {
  // For the command and all that it starts, together.
  std::optional<std::uint64_t> memory;  // In bytes.
  std::optional<std::uint64_t> pids;
  std::optional<double> cpus;
  // For each process, by the numbers of setrlimit(2).
  std::map<int, std::uint64_t> per_process;

  bool needs_cgroup() const { return memory || pids || cpus; }
};

}  // namespace postern
