#include "proxy/server/worker_thread.hpp"

// tcmalloc's, which a sanitized build does without.
extern "C" [[gnu::weak]] void MallocExtension_MarkThreadTemporarilyIdle();
extern "C" [[gnu::weak]] void MallocExtension_ReleaseToSystem(std::size_t bytes);

namespace postern {
namespace {

constexpr std::chrono::seconds trim_interval{10};
constexpr std::size_t trim_bytes = std::size_t{64} << 20;  // The allocator is locked meanwhile.

// Left alone, the allocator keeps the memory of the largest burst, and a cache of every size.
void give_back_free_memory() {
  if (MallocExtension_ReleaseToSystem == nullptr) return;
  MallocExtension_MarkThreadTemporarilyIdle();
  MallocExtension_ReleaseToSystem(trim_bytes);
}

}  // namespace

Task<> WorkerThread::work(ServerContext& server) {
  Worker worker(server);
  worker_ = &worker;
  while (!worker.drain.has_begun) {
    if (!co_await wait_until(Clock::now() + trim_interval, &worker.drain.begun))
      give_back_free_memory();
  }
  while (!worker.connections.empty() && Clock::now() < deadline_) {
    co_await wait_until(deadline_, &worker.connections.one_ended(), &worker.drain.begun);
  }
  worker.stop = {Reason::stopping, "postern stopped before this was complete"};
  worker_ = nullptr;
  has_ended_ = true;
}

void WorkerThread::start(ServerContext& server, std::function<void()> on_end) {
  thread_ = std::jthread([this, &server, on_end = std::move(on_end)](const std::stop_token& stop) {
    const std::stop_callback at_once(stop, [this] { drain(Clock::now()); });
    loop_.run(work(server));
    on_end();
  });
}

void WorkerThread::with_worker(std::function<void(Worker&)> action) {
  loop_.post([this, action = std::move(action)] {
    if (worker_ != nullptr) action(*worker_);
  });
}

void WorkerThread::retire_connections() {
  with_worker([](Worker& worker) {
    worker.drain.is_retiring = true;
    worker.drain.begun.notify();
  });
}

Task<Deadline> WorkerThread::oldest_flow() {
  return await_callback<Deadline>([this](const std::function<void(Deadline)>& deliver) {
    with_worker([deliver](const Worker& worker) {
      deliver(worker.flows.empty() ? never : worker.flows.front().time);
    });
  });
}

void WorkerThread::drain(Deadline deadline) {
  with_worker([this, deadline](Worker& worker) {
    deadline_ = deadline;
    worker.drain.has_begun = true;
    worker.drain.begun.notify();
  });
}

}  // namespace postern
