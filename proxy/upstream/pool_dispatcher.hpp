// What filters ask for, done with one worker's pool and the server's threads.
#pragma once

#include "proxy/net/thread_pool.hpp"
#include "proxy/upstream/pool.hpp"

namespace postern {

class PoolDispatcher final : public Dispatcher {
 public:
  PoolDispatcher(Pool& pool, ThreadPool& threads) : pool_(pool), threads_(threads) {}

  Future<Result<Reply>> fetch(HttpCall call) override;
  Future<Done> offload(std::function<void()> work) override;

 private:
  Task<> run(HttpCall call, Future<Result<Reply>> future);

  Pool& pool_;
  ThreadPool& threads_;
  TaskGroup fetches_;
};

}  // namespace postern
