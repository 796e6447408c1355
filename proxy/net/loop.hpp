// One thread's event loop, which is Asio's io_context, and what it can wait for.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "base/descriptor.hpp"
#include "proxy/net/task.hpp"

namespace postern {

class Loop {
 public:
  Loop();
  ~Loop();

  // The one that this thread is running.
  static Loop& current();
  // Returns when the task has finished, and passes on its exception.
  void run(Task<> main);
  // From any thread. The action runs on the loop's, unless the loop ends first.
  void post(std::function<void()> action);
  // Its waiters run after the coroutines of the descriptors that are ready now. It never blocks.
  Signal& next_poll();

 private:
  friend class SignalSet;
  friend class AsyncFd;
  struct State;
  std::unique_ptr<State> state_;
};

// A non-blocking descriptor on the current loop. Whoever finds that a call would block says so, and
// is told when another is worth making.
class AsyncFd {
 public:
  explicit AsyncFd(Descriptor descriptor);
  AsyncFd(AsyncFd&&) = default;
  ~AsyncFd();

  int get() const;
  bool may_read() const;
  bool may_write() const;
  void read_would_block();
  void write_would_block();
  // These are notified only after a call would have blocked.
  Signal& readable();
  Signal& writable();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Catches POSIX signals on the current loop. Every thread must have them blocked: they are
// unblocked in this one alone, so that no blocking call of another is interrupted.
class SignalSet {
 public:
  explicit SignalSet(std::span<const int> numbers);
  SignalSet(const SignalSet&) = delete;
  SignalSet& operator=(const SignalSet&) = delete;
  ~SignalSet();

  // Nothing if `also` was notified first.
  Task<std::optional<int>> next(Signal& also);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Awaits work that is done on another thread. `start` gets the function that delivers the result,
// which may be called from anywhere, and even after this task was cancelled.
template <class T>
Task<T> await_callback(std::function<void(std::function<void(T)>)> start) {
  struct Slot {
    std::optional<T> value;
    Signal filled;
  };
  const auto slot = std::make_shared<Slot>();
  start([slot, &loop = Loop::current()](T value) {
    loop.post([slot, value = std::move(value)]() mutable {
      slot->value.emplace(std::move(value));
      slot->filled.notify();
    });
  });
  while (!slot->value) co_await slot->filled;
  co_return std::move(*slot->value);
}

}  // namespace postern
