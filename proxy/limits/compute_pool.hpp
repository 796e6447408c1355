// Threads for inspecting large bodies. A source has one of them at a time, and then goes to the
// back of the line, so a flood delays only the source that sends it.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "filters/future.hpp"
#include "policy/address.hpp"
#include "proxy/net/thread_pool.hpp"

namespace postern {

// Any thread may use it.
class ComputePool {
 public:
  // Work whose future was abandoned is skipped. It must not throw.
  Future<Done> run(const IpAddress& source, std::function<void()> work, std::size_t bytes);
  // Of the work that is running.
  std::size_t bytes() const { return bytes_; }

 private:
  struct Job {
    std::function<void()> work;
    std::size_t bytes;
    Future<Done> done;
  };

  void queue_turn(const IpAddress& source);
  void take_turn(const IpAddress& source, const std::stop_token& stop);

  std::mutex mutex_;
  // A source is here while it has a turn, queued or running.
  std::map<IpAddress, std::deque<Job>> jobs_;
  std::atomic<std::size_t> bytes_ = 0;
  std::optional<ThreadPool> threads_;  // From the first work on.
};

}  // namespace postern
