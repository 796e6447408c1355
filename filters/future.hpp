// A result that a service delivers later, from any thread. A filter keeps the future, and returns a
// Wait on it.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

namespace postern {

// What a future is, apart from its value.
class Completion {
 public:
  bool is_done() const;
  // `wake` is called once it is done, on any thread, and never after abandon() has returned.
  void subscribe(std::function<void()> wake);
  // Nobody waits any longer. Unless it is done, the service is told to stop.
  void abandon();

 protected:
  void finish();
  std::stop_token cancellation() const { return cancellation_.get_token(); }

 private:
  mutable std::mutex mutex_;
  bool is_done_ = false;
  std::function<void()> wake_;
  std::stop_source cancellation_;
};

template <class T>
class FutureState final : public Completion {
 public:
  // These two are for the service. It sets the value once at most.
  void set(T value) {
    value_.emplace(std::move(value));
    finish();
  }
  using Completion::cancellation;

  // Only once it is done.
  T& value() { return value_.value(); }

 private:
  std::optional<T> value_;
};

template <class T>
using Future = std::shared_ptr<FutureState<T>>;

template <class T>
Future<T> make_future() {
  return std::make_shared<FutureState<T>>();
}

// The value of a future that only says that something has happened.
struct Done {};

}  // namespace postern
