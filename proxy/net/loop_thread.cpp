#include "proxy/net/loop_thread.hpp"

namespace postern {

LoopThread::LoopThread() : thread_([this] { loop_.run(serve()); }) {}

LoopThread::~LoopThread() {
  post([this] { stopping_.notify(); });
}

void LoopThread::spawn(std::function<Task<>()> make_task) {
  post([this, make_task = std::move(make_task)] { tasks_->spawn(make_task()); });
}

Task<> LoopThread::serve() {
  TaskGroup jobs;
  tasks_ = &jobs;
  co_await stopping_;
}

}  // namespace postern
