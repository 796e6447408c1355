#include "filters/future.hpp"

namespace postern {

bool Completion::is_done() const {
  const std::lock_guard lock(mutex_);
  return is_done_;
}

void Completion::subscribe(std::function<void()> wake) {
  const std::lock_guard lock(mutex_);
  wake_ = std::move(wake);
  if (is_done_) wake_();
}

void Completion::abandon() {
  {
    const std::lock_guard lock(mutex_);
    wake_ = nullptr;
    if (is_done_) return;
  }
  cancellation_.request_stop();
}

void Completion::finish() {
  const std::lock_guard lock(mutex_);
  is_done_ = true;
  if (wake_) wake_();
}

}  // namespace postern
