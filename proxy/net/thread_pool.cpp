#include "proxy/net/thread_pool.hpp"

#include <deque>
#include <map>
#include <mutex>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "base/log.hpp"

namespace postern {
namespace {

// A source may queue as much as it leaves to the others, so one alone gets half of this.
constexpr std::size_t max_waiting = 65'536;

}  // namespace

struct ThreadPool::State {
  explicit State(std::size_t threads) : pool(threads) {}

  bool push(Work work, const IpAddress& source) {
    const std::lock_guard lock(mutex);
    const auto own = queues.find(source);
    if (waiting + (own == queues.end() ? 0 : own->second.size()) >= max_waiting) return false;
    queues[source].push_back(std::move(work));
    ++waiting;
    return true;
  }

  // Round robin, in the order of the addresses.
  Work pop() {
    const std::lock_guard lock(mutex);
    auto next = queues.upper_bound(last_served);
    if (next == queues.end()) next = queues.begin();
    last_served = next->first;
    Work work = std::move(next->second.front());
    next->second.pop_front();
    if (next->second.empty()) queues.erase(next);
    --waiting;
    return work;
  }

  std::stop_source stop;
  std::mutex mutex;
  std::map<IpAddress, std::deque<Work>> queues;  // None is empty.
  std::size_t waiting = 0;
  IpAddress last_served;
  boost::asio::thread_pool pool;
};

ThreadPool::ThreadPool(std::size_t threads) : state_(std::make_unique<State>(threads)) {}

ThreadPool::~ThreadPool() { state_->stop.request_stop(); }

bool ThreadPool::post(Work work, const IpAddress& source) {
  if (!state_->push(std::move(work), source)) return false;
  boost::asio::post(state_->pool, [&state = *state_] {
    try {
      state.pop()(state.stop.get_token());
    } catch (const std::exception& error) {
      log_error(error.what());
    }
  });
  return true;
}

Task<> ThreadPool::run(Deadline deadline, Work work, IpAddress source) {
  co_await finish_by(deadline, await_callback<bool>([&](std::function<void(bool)> deliver) {
                       const auto then_deliver = [work, deliver](const std::stop_token& stop) {
                         work(stop);
                         deliver(true);
                       };
                       if (!post(then_deliver, source)) deliver(false);
                     }));
}

}  // namespace postern
