// Asio's thread pool, for work that blocks or takes long, and that a coroutine can await. Sources
// take turns, so that one with a long queue does not keep the others waiting behind it.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "policy/address.hpp"
#include "proxy/net/loop.hpp"

namespace postern {

class ThreadPool {
 public:
  // The token is set when the pool is destroyed.
  using Work = std::function<void(const std::stop_token&)>;

  explicit ThreadPool(std::size_t threads = 1);
  ~ThreadPool();

  // From any thread. False, and it is not run, while the pool is far behind with this source.
  bool post(Work work, const IpAddress& source = {});
  // Ends when the work has, or at the deadline, so the work must own what it uses.
  Task<> run(Deadline deadline, Work work, IpAddress source = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace postern
