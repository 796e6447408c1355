#include "proxy/limits/compute_pool.hpp"

#include <utility>

namespace postern {
namespace {

// Whatever the number of cores: the kernel shares those out, and this bounds the memory.
constexpr std::size_t thread_count = 4;

}  // namespace

Future<Done> ComputePool::run(const IpAddress& source, std::function<void()> work,
                              std::size_t bytes) {
  auto done = make_future<Done>();
  const std::lock_guard lock(mutex_);
  if (!threads_) threads_.emplace(thread_count);
  const auto [line, is_new] = jobs_.try_emplace(source);
  std::deque<Job>& jobs = line->second;
  while (!jobs.empty() && jobs.back().done->cancellation().stop_requested()) jobs.pop_back();
  jobs.push_back({std::move(work), bytes, done});
  if (is_new) queue_turn(source);
  return done;
}

void ComputePool::queue_turn(const IpAddress& source) {
  if (!threads_->post([this, source](const std::stop_token& stop) { take_turn(source, stop); }))
    jobs_.erase(source);
}

void ComputePool::take_turn(const IpAddress& source, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  std::deque<Job>& jobs = jobs_.at(source);
  const Job job = std::move(jobs.front());
  jobs.pop_front();
  lock.unlock();
  if (!job.done->cancellation().stop_requested()) {
    bytes_ += job.bytes;
    job.work();
    bytes_ -= job.bytes;
    job.done->set({});
  }
  lock.lock();
  if (jobs.empty() || stop.stop_requested()) {
    jobs_.erase(source);
  } else {
    queue_turn(source);
  }
}

}  // namespace postern
