// Limits on memory, processes and CPU, by control groups of either version.
#pragma once

#include <vector>

#include "config/resource_limits.hpp"
#include "sandbox/native/system.hpp"

namespace postern::confine {

constexpr std::string_view how_to_enable_limits =
    "with systemd, run 'sudo systemctl edit user@.service', put 'Delegate=cpu memory pids' under "
    "[Service], and log in again. Elsewhere, start postern below a cgroup that you own";

class Cgroup {
 public:
  // Holds a sandbox's first process, and all that it starts, to the limits. Throws
  // std::runtime_error with advice if this host cannot.
  Cgroup(const ResourceLimits& limits, pid_t first_process);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  // The processes must have ended.
  ~Cgroup();

 private:
  struct Made {
    fs::path folder;
    Descriptor lock;  // Tells it from one that a killed postern has left.
  };

  void make_by_hand(const ResourceLimits& limits, pid_t process);
  std::optional<fs::path> make_in(const fs::path& parent);

  std::vector<Made> made_;
};

// Throws std::runtime_error with advice, unless the kernel holds the process to these or less.
// Engines and systemd pass over a limit that they cannot set.
void require_limits_in_force(const ResourceLimits& limits, pid_t process);

// With room for this many processes of postern's own.
ResourceLimits with_own_processes(ResourceLimits limits, unsigned count);

}  // namespace postern::confine
