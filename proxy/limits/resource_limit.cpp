#include "proxy/limits/resource_limit.hpp"

#include <iterator>

namespace postern {

struct ResourceLimit::Request {
  Claim claim;
  std::function<void()> wake;
  Line::iterator place;
  bool is_granted = false;
};

// What must stay free when a source holds this much. A quarter of the default is enough for the
// largest model call and its reply's decoder.
std::size_t ResourceLimit::kept_from(std::size_t held) const {
  if (reserve_ == Reserve::none || held <= total_ / 64) return 0;
  return held <= total_ / 4 ? total_ / 32 : total_ / 4;
}

bool ResourceLimit::take(const IpAddress& source, const Claim& claim) {
  const auto share = by_source_.find(source);
  const std::size_t held = share == by_source_.end() ? 0 : share->second;
  const std::size_t spare = held == claim.own ? 0 : claim.spare;
  const std::size_t room = std::min(total_ - used_, per_source_ - held);
  if (claim.amount > room || spare > room - claim.amount) return false;
  const std::size_t needed = claim.amount + spare;
  if (held != used_ && total_ - used_ - needed < kept_from(held + needed)) return false;
  by_source_[source] += claim.amount;
  used_ += claim.amount;
  return true;
}

void ResourceLimit::give_back(const IpAddress& source, std::size_t amount) {
  used_ -= amount;
  const auto share = by_source_.find(source);
  share->second -= amount;
  if (share->second == 0) by_source_.erase(share);

  // Each source gets one request granted before any gets two.
  for (bool has_granted = true; std::exchange(has_granted, false);) {
    for (auto next = lines_.begin(); next != lines_.end();) {
      auto& [waiting, line] = *next;
      if (Request& first = *line.begin()->second; take(waiting, first.claim)) {
        has_granted = first.is_granted = true;
        line.erase(line.begin());
        first.wake();
      }
      next = line.empty() ? lines_.erase(next) : std::next(next);
    }
  }
}

void ResourceLimit::Hold::shrink(std::size_t amount) {
  if (amount == 0) return;
  const std::lock_guard lock(quota_->mutex_);
  amount_ -= amount;
  quota_->give_back(source_, amount);
}

bool ResourceLimit::Hold::grow_leaving(std::size_t amount, std::size_t spare) {
  if (amount == 0) return true;
  const std::lock_guard lock(quota_->mutex_);
  if (!quota_->take(source_, {amount, spare, amount_})) return false;
  amount_ += amount;
  return true;
}

ResourceLimit::Room ResourceLimit::Hold::request(std::size_t amount, std::size_t spare,
                                                 std::function<void()> wake) {
  if (request_ && request_->claim.amount != amount) withdraw();
  if (amount == 0) return Room::granted;
  if (amount > quota_->per_source_ - amount_) return Room::never;
  const std::lock_guard lock(quota_->mutex_);
  const Claim claim{amount, spare, amount_};
  if (request_ ? request_->is_granted : quota_->take(source_, claim)) {
    request_.reset();
    amount_ += amount;
    return Room::granted;
  }
  if (!request_) {
    request_ = std::make_shared<Request>(Request{claim, std::move(wake)});
    request_->place = quota_->lines_[source_].emplace(amount + spare, request_.get());
  }
  return Room::later;
}

void ResourceLimit::Hold::withdraw() {
  if (!request_) return;
  const std::lock_guard lock(quota_->mutex_);
  const auto request = std::exchange(request_, nullptr);
  if (request->is_granted) return quota_->give_back(source_, request->claim.amount);
  const auto line = quota_->lines_.find(source_);
  line->second.erase(request->place);
  if (line->second.empty()) quota_->lines_.erase(line);
}

std::size_t ResourceLimit::used() const {
  const std::lock_guard lock(mutex_);
  return used_;
}

}  // namespace postern
