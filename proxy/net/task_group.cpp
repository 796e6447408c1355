#include "proxy/net/task_group.hpp"

#include "base/log.hpp"

namespace postern {

TaskGroup::TaskGroup() : cleaner_(clear_ended()) { cleaner_.start(one_ended_); }

void TaskGroup::spawn(Task<> task) {
  const auto place = running_.emplace(running_.end());
  *place = run(std::move(task), place);
  place->start(one_ended_);
}

void TaskGroup::cancel_all() { running_.clear(); }

Task<> TaskGroup::run(Task<> task, std::list<Task<>>::iterator place) {
  try {
    co_await Task<>(std::move(task));
  } catch (const std::exception& error) {
    log_error(error.what());
  }
  ended_.splice(ended_.end(), running_, place);
}

Task<> TaskGroup::clear_ended() {
  while (true) {
    co_await one_ended_;
    ended_.clear();
  }
}

}  // namespace postern
