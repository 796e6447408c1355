// A coroutine that its caller owns. Destroying a task cancels it at once, and unwinds whatever it
// holds, so that a timeout or a departed client needs no cancellation code anywhere else.
#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

#include "proxy/net/signal.hpp"

namespace postern {

// Logs an exception that nobody asked its task for.
void report_unobserved(const std::exception_ptr& exception) noexcept;

template <class T>
struct TaskValue {
  std::optional<T> value;
  void return_value(T result) { value.emplace(std::move(result)); }
  T take() { return std::move(value).value(); }
};

template <>
struct TaskValue<void> {
  void return_void() {}
  void take() {}
};

template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : TaskValue<T> {
    std::coroutine_handle<> awaiter = std::noop_coroutine();
    Signal* finished = nullptr;
    std::exception_ptr exception;
    bool is_observed = false;

    struct Finish : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        if (self.promise().finished != nullptr) self.promise().finished->notify();
        return self.promise().awaiter;
      }
    };
    Task get_return_object() {
      return Task(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_always initial_suspend() { return {}; }
    Finish final_suspend() noexcept { return {}; }
    void unhandled_exception() { exception = std::current_exception(); }
  };

  Task() = default;
  Task(Task&& other) noexcept : coroutine_(std::exchange(other.coroutine_, {})) {}
  Task& operator=(Task other) noexcept {
    std::swap(coroutine_, other.coroutine_);
    return *this;
  }
  ~Task() {
    if (!coroutine_) return;
    const promise_type& promise = coroutine_.promise();
    if (promise.exception && !promise.is_observed) report_unobserved(promise.exception);
    coroutine_.destroy();
  }

  // Runs it beside the caller, starting now. Otherwise it starts when it is awaited. An exception
  // that neither rethrow() nor result() has passed on is logged when the task is destroyed.
  void start(Signal& finished) {
    coroutine_.promise().finished = &finished;
    coroutine_.resume();
  }
  explicit operator bool() const { return static_cast<bool>(coroutine_); }
  bool done() const { return coroutine_ && coroutine_.done(); }
  // If it has ended with an exception.
  void rethrow() const {
    if (!coroutine_ || !coroutine_.promise().exception) return;
    coroutine_.promise().is_observed = true;
    std::rethrow_exception(coroutine_.promise().exception);
  }
  // Once, when it is done.
  T result() {
    rethrow();
    return coroutine_.promise().take();
  }

  bool await_ready() const { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> awaiter) {
    coroutine_.promise().awaiter = awaiter;
    return coroutine_;
  }
  T await_resume() { return result(); }

 private:
  explicit Task(std::coroutine_handle<promise_type> coroutine) : coroutine_(coroutine) {}

  std::coroutine_handle<promise_type> coroutine_;
};

// The task's result, or nothing if it had to be cancelled at the deadline.
template <class T>
Task<std::optional<T>> finish_by(Deadline deadline, Task<T> task) {
  Signal finished;
  Task<T> running = std::move(task);
  running.start(finished);
  while (!running.done() && co_await wait_until(deadline, &finished)) {
  }
  co_return running.done() ? std::optional<T>(running.result()) : std::nullopt;
}

}  // namespace postern
