#include "proxy/net/relay_budget.hpp"

#include <algorithm>

namespace postern {
namespace {

std::size_t left_of(std::size_t limit, std::size_t used) { return limit - std::min(limit, used); }

// Bytes that were read into a charged buffer move on into another, which has to take them.
std::size_t with_overdraft(std::size_t limit) { return limit / 4 * 7; }

}  // namespace

std::size_t FairPool::used() const {
  const std::lock_guard lock(mutex_);
  return used_;
}

std::size_t Charge::resize(std::size_t wanted, std::size_t in_use) {
  if (pool_ == nullptr || (amount_ == 0 && wanted == 0 && in_use == 0)) return wanted;
  const std::lock_guard lock(pool_->mutex_);
  const auto held = pool_->by_source_.try_emplace(source_).first;
  const std::size_t own_source = held->second - amount_;
  const std::size_t other_sources = pool_->used_ - held->second;
  const std::size_t share = std::min(pool_->per_source_, left_of(pool_->total_, other_sources) / 2);
  const std::size_t granted = std::min(wanted, left_of(share, own_source) / 4 * 3);
  const std::size_t most =
      std::min(left_of(with_overdraft(pool_->per_source_), own_source),
               left_of(with_overdraft(pool_->total_), own_source + other_sources));
  amount_ = std::max(granted, std::min(in_use, most));
  held->second = own_source + amount_;
  pool_->used_ = other_sources + held->second;
  if (held->second == 0) pool_->by_source_.erase(held);
  return granted;
}

bool Charge::try_resize(std::size_t wanted) {
  if (amount_ == wanted || resize(wanted) == wanted) return true;
  release();
  return false;
}

void Charge::cover(Buffer& buffer) {
  const auto price = [&] { return buffer.capacity() > free_buffer_bytes ? buffer.capacity() : 0; };
  if (try_resize(price())) return;
  buffer.fit();
  resize(0, price());
}

}  // namespace postern
