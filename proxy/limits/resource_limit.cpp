#include "proxy/limits/resource_limit.hpp"

namespace postern {

void ResourceLimit::Hold::shrink(std::size_t amount) {
  if (amount == 0) return;
  const std::lock_guard lock(quota_->mutex_);
  amount_ -= amount;
  quota_->used_ -= amount;
  const auto share = quota_->by_source_.find(source_);
  share->second -= amount;
  if (share->second == 0) quota_->by_source_.erase(share);
}

bool ResourceLimit::Hold::grow(std::size_t amount) {
  if (amount == 0) return true;
  const std::lock_guard lock(quota_->mutex_);
  const auto share = quota_->by_source_.find(source_);
  const std::size_t held = share == quota_->by_source_.end() ? 0 : share->second;
  if (amount > quota_->total_ - quota_->used_ || amount > quota_->per_source_ - held) return false;
  quota_->by_source_[source_] += amount;
  quota_->used_ += amount;
  amount_ += amount;
  return true;
}

std::size_t ResourceLimit::used() const {
  const std::lock_guard lock(mutex_);
  return used_;
}

}  // namespace postern
