// An amount that all workers share, of which no source address may hold more than its part.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "filters/http/memory_reservation.hpp"
#include "policy/address.hpp"

namespace postern {

class ResourceLimit {
  struct Request;

 public:
  using Room = MemoryReservation::Room;
  // With `for_others`, the last of the total is kept for the sources that hold little.
  enum class Reserve : std::uint8_t { none, for_others };

  ResourceLimit(std::size_t total, std::size_t per_source, Reserve reserve = Reserve::none)
      : total_(total), per_source_(std::min(per_source, total)), reserve_(reserve) {}

  // Gives back what it holds when it is destroyed.
  class Hold {
   public:
    Hold(ResourceLimit& quota, const IpAddress& source) : quota_(&quota), source_(source) {}
    Hold(Hold&& other) noexcept
        : quota_(other.quota_),
          source_(other.source_),
          amount_(std::exchange(other.amount_, 0)),
          request_(std::move(other.request_)) {}
    ~Hold() {
      if (request_) withdraw();
      shrink(amount_);
    }

    // False, with nothing taken, if that much is not left.
    bool grow(std::size_t amount) { return grow_leaving(amount, 0); }
    // The same, and `spare` must be left too, unless this is all that the source holds.
    bool grow_leaving(std::size_t amount, std::size_t spare);
    // The same, but it waits in line, where smaller requests go first. After `later`, `wake` is
    // called on any thread, and the same request is then granted.
    Room request(std::size_t amount, std::size_t spare, std::function<void()> wake);
    // Leaves the line.
    void withdraw();
    void shrink(std::size_t amount);
    std::size_t amount() const { return amount_; }
    std::size_t share() const { return quota_->per_source_; }

   private:
    ResourceLimit* quota_;
    IpAddress source_;
    std::size_t amount_ = 0;
    std::shared_ptr<Request> request_;
  };

  std::size_t used() const;

 private:
  struct Claim {
    std::size_t amount;
    std::size_t spare;
    std::size_t own;  // What the same Hold has already.
  };
  using Line = std::multimap<std::size_t, Request*>;  // By the room that each needs.

  // These need the lock.
  bool take(const IpAddress& source, const Claim& claim);
  void give_back(const IpAddress& source, std::size_t amount);
  std::size_t kept_from(std::size_t held) const;

  std::size_t total_;
  std::size_t per_source_;
  Reserve reserve_;
  mutable std::mutex mutex_;
  std::size_t used_ = 0;
  std::map<IpAddress, std::size_t> by_source_;
  std::map<IpAddress, Line> lines_;
};

}  // namespace postern
