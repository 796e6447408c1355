// An amount that all workers share, of which no source address may hold more than its part.
#pragma once

#include <map>
#include <mutex>
#include <utility>

#include "policy/address.hpp"

namespace postern {

class ResourceLimit {
 public:
  ResourceLimit(std::size_t total, std::size_t per_source)
      : total_(total), per_source_(per_source) {}

  // Gives back what it holds when it is destroyed.
  class Hold {
   public:
    Hold(ResourceLimit& quota, const IpAddress& source) : quota_(&quota), source_(source) {}
    Hold(Hold&& other) noexcept
        : quota_(other.quota_), source_(other.source_), amount_(std::exchange(other.amount_, 0)) {}
    ~Hold() { shrink(amount_); }

    // False, with nothing taken, if that much is not left.
    bool grow(std::size_t amount);
    void shrink(std::size_t amount);
    std::size_t amount() const { return amount_; }

   private:
    ResourceLimit* quota_;
    IpAddress source_;
    std::size_t amount_ = 0;
  };

  std::size_t used() const;

 private:
  std::size_t total_;
  std::size_t per_source_;
  mutable std::mutex mutex_;
  std::size_t used_ = 0;
  std::map<IpAddress, std::size_t> by_source_;
};

}  // namespace postern
