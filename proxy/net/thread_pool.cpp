#include "proxy/net/thread_pool.hpp"

#include <atomic>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "base/log.hpp"

namespace postern {
namespace {

constexpr std::size_t max_waiting = 32'768;

}  // namespace

struct ThreadPool::State {
  explicit State(std::size_t threads) : pool(threads) {}

  std::stop_source stop;
  std::atomic<std::size_t> waiting = 0;
  boost::asio::thread_pool pool;
};

ThreadPool::ThreadPool(std::size_t threads) : state_(std::make_unique<State>(threads)) {}

ThreadPool::~ThreadPool() { state_->stop.request_stop(); }

bool ThreadPool::post(Work work) {
  if (state_->waiting >= max_waiting) return false;
  ++state_->waiting;
  boost::asio::post(state_->pool, [&state = *state_, work = std::move(work)] {
    try {
      work(state.stop.get_token());
    } catch (const std::exception& error) {
      log_error(error.what());
    }
    --state.waiting;
  });
  return true;
}

Task<> ThreadPool::run(Deadline deadline, Work work) {
  co_await finish_by(deadline, await_callback<bool>([&](std::function<void(bool)> deliver) {
                       const auto then_deliver = [work, deliver](const std::stop_token& stop) {
                         work(stop);
                         deliver(true);
                       };
                       if (!post(then_deliver)) deliver(false);
                     }));
}

}  // namespace postern
