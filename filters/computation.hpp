// A value that is computed off the worker, in the source's turn. The exchange is woken when it is
// there. Destroying this cancels work that has not begun, and frees what that work owns.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "filters/step.hpp"

namespace postern {

template <class T>
class Computation {
 public:
  // The work must own what it uses. `bytes` is about the most memory that it takes.
  Computation(ExchangeControl& exchange, std::size_t bytes, std::function<T()> work)
      : state_(std::make_shared<State>(State{std::move(work)})),
        done_(exchange.compute([weak = std::weak_ptr(state_)] { run(weak.lock()); }, bytes)) {
    done_->subscribe(exchange.waker());
  }
  Computation(const Computation&) = delete;
  Computation& operator=(const Computation&) = delete;
  ~Computation() { done_->abandon(); }

  bool is_done() const { return done_->is_done(); }
  // For a hook to answer. Only the source's own work is ahead, and its share of memory bounds that.
  Wait wait() const {
    return {
        done_, std::chrono::hours(1), {Reason::overloaded, "inspecting the body took too long"}};
  }
  // Once it is done. It throws what the work threw.
  T take() {
    if (state_->failure) std::rethrow_exception(state_->failure);
    return std::move(state_->value).value();
  }

 private:
  struct State {
    std::function<T()> work;
    std::optional<T> value;
    std::exception_ptr failure;
  };

  static void run(const std::shared_ptr<State>& state) {
    if (!state) return;
    try {
      state->value.emplace(std::exchange(state->work, nullptr)());
    } catch (...) {
      state->failure = std::current_exception();
    }
  }

  std::shared_ptr<State> state_;
  Future<Done> done_;
};

}  // namespace postern
