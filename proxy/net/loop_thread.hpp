// A thread with a loop of its own, for a service that must not share a worker's.
#pragma once

#include <thread>

#include "proxy/net/loop.hpp"
#include "proxy/net/task_group.hpp"

namespace postern {

// Make it the last member of its owner: its destructor cancels the tasks, and waits for the thread.
class LoopThread {
 public:
  LoopThread();
  ~LoopThread();

  // These are for any thread. What they are given runs on this one.
  void post(std::function<void()> action) { loop_.post(std::move(action)); }
  void spawn(std::function<Task<>()> make_task);

 private:
  Task<> serve();

  Loop loop_;
  Signal stopping_;
  TaskGroup* tasks_ = nullptr;
  std::jthread thread_;
};

}  // namespace postern
