// A worker and its loop, as other threads see them.
#pragma once

#include <atomic>
#include <thread>

#include "proxy/server/worker.hpp"

namespace postern {

class WorkerThread {
 public:
  Loop& loop() { return loop_; }

  // Runs the worker on the loop's thread, until it has drained.
  Task<> work(ServerContext& server);
  // The same on a thread of its own. `on_end` is called there.
  void start(ServerContext& server, std::function<void()> on_end);
  void join() { thread_ = {}; }

  bool has_ended() const { return has_ended_; }
  // From any thread. The action is dropped if the worker has ended.
  void with_worker(std::function<void(Worker&)> action);
  // Lets exchanges finish, but no longer than until the deadline.
  void drain(Deadline deadline);
  // Has each connection end after its next exchange.
  void retire_connections();
  // When its oldest running request or tunnel began, or `never`. It must not have ended.
  Task<Deadline> oldest_flow();

 private:
  Loop loop_;
  Worker* worker_ = nullptr;
  Deadline deadline_ = never;
  std::atomic<bool> has_ended_ = false;
  std::jthread thread_;
};

}  // namespace postern
