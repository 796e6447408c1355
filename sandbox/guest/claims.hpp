// Who a guest says has opened a connection. The host cannot check that.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include "sandbox/guest/encoding.hpp"

namespace postern::confine {

struct ClaimedExecutable {
  std::string path;
  std::uint64_t size = 0;
  std::int64_t changed_seconds = 0;
  std::uint32_t changed_nanoseconds = 0;
};

struct Claim {
  static constexpr std::size_t max_bytes = std::size_t{16} << 10;
  static constexpr std::size_t max_executables = 65;

  std::vector<ClaimedExecutable> executables;  // The caller, then its ancestors.
  std::string why_unknown;
};

inline auto fields_of(ClaimedExecutable& one) {
  return std::tie(one.path, one.size, one.changed_seconds, one.changed_nanoseconds);
}
inline auto fields_of(Claim& claim) { return std::tie(claim.executables, claim.why_unknown); }

// Keeps each until the proxy has accepted its connection. Any thread may use it.
class Claims {
 public:
  explicit Claims(int monitor_process) : monitor(monitor_process) {}

  // `port` is the source port of the connection that the host makes for the guest's. A claim that
  // no kernel could have given counts as an unknown caller.
  void add(std::uint16_t port, Claim claim);
  Claim take(std::uint16_t port);

  std::atomic<int> monitor;  // A process that sees the guest's files.

 private:
  std::mutex mutex_;
  std::deque<std::pair<std::uint16_t, Claim>> waiting_;
};

}  // namespace postern::confine
