#include "proxy/net/loop_thread.hpp"

namespace postern {

LoopThread::LoopThread() : thread_([this] { loop_.run(serve()); }) {}

LoopThread::~LoopThread() {
  post([this] { stopping_.notify(); });
}

void LoopThread::spawn(std::function<Task<>()> make_job) {
  post([this, make_job = std::move(make_job)] { jobs_->spawn(make_job()); });
}

Task<> LoopThread::serve() {
  Jobs jobs;
  jobs_ = &jobs;
  co_await stopping_;
}

}  // namespace postern
