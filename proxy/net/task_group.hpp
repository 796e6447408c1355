// Tasks that run on their own, for no longer than this set lives.
#pragma once

#include <list>

#include "proxy/net/task.hpp"

namespace postern {

class TaskGroup {
 public:
  TaskGroup();

  // Starts it now. An exception ends that task alone, and is logged.
  void spawn(Task<> task);
  void cancel_all();
  std::size_t size() const { return running_.size(); }
  bool empty() const { return running_.empty(); }
  Signal& one_ended() { return one_ended_; }

 private:
  Task<> run(Task<> task, std::list<Task<>>::iterator place);
  Task<> clear_ended();

  Signal one_ended_;
  std::list<Task<>> running_;
  std::list<Task<>> ended_;  // A coroutine cannot destroy itself.
  Task<> cleaner_;
};

}  // namespace postern
