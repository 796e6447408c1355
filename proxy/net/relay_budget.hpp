// Memory for bytes that are only passed on: HTTP/2 windows, and the buffers of connections.
//
// Every flow can run on a small fixed amount that is not counted. More only makes it faster, so
// nobody ever waits for this memory or is refused for want of it.
#pragma once

#include <cstddef>
#include <map>
#include <mutex>

#include "config/limits.hpp"
#include "policy/address.hpp"
#include "proxy/net/buffer.hpp"

namespace postern {

// All workers share one. A source gets at most half of what the other sources leave, and a flow at
// most three quarters of what its source's other flows leave, so a latecomer always finds some.
class FairPool {
 public:
  FairPool(std::size_t total, std::size_t per_source) : total_(total), per_source_(per_source) {}

  std::size_t used() const;

 private:
  friend class Charge;

  std::size_t total_;
  std::size_t per_source_;
  mutable std::mutex mutex_;
  std::size_t used_ = 0;
  std::map<IpAddress, std::size_t> by_source_;
};

// What one flow holds of a pool. With no pool, nothing is counted and all is granted.
class Charge {
 public:
  // A buffer of up to this capacity is part of its flow's fixed amount.
  static constexpr std::size_t free_buffer_bytes = Buffer::tight_capacity(std::size_t{48} << 10);

  Charge() = default;
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { release(); }

  // While it holds nothing.
  void draw_on(FairPool* pool, const IpAddress& source) {
    pool_ = pool;
    source_ = source;
  }
  bool is_counted() const { return pool_ != nullptr; }
  std::size_t amount() const { return amount_; }

  // Returns how much of `wanted` the flow may have. What is `in_use` cannot be given back yet, so
  // it stays charged even if that is more.
  std::size_t resize(std::size_t wanted, std::size_t in_use = 0);
  // All of it, or nothing.
  bool try_resize(std::size_t wanted);
  void release() {
    if (amount_ != 0) resize(0);
  }
  // Pays for a buffer whose bytes have to wait. If there is no room, the buffer is cut to fit them.
  void cover(Buffer& buffer);

 private:
  FairPool* pool_ = nullptr;
  IpAddress source_;
  std::size_t amount_ = 0;
};

// Together, its pools never count more than the limits on buffered bytes.
struct RelayBudget {
  explicit RelayBudget(const Limits& limits)
      : in_flight(limits.max_buffered_bytes / 2, limits.max_buffered_bytes_per_source / 2),
        first_windows(limits.max_buffered_bytes / 8, limits.max_buffered_bytes_per_source / 8) {}

  std::size_t used() const { return in_flight.used() + first_windows.used(); }

  FairPool in_flight;
  // Apart, so that streams that only wait for an answer leave room for those that carry bulk.
  FairPool first_windows;
};

// Who pays for a connection. Nobody does for postern's own.
struct RelayAccount {
  RelayBudget* budget = nullptr;
  IpAddress source;

  void attach(Charge& charge, FairPool RelayBudget::* pool = &RelayBudget::in_flight) const {
    if (budget != nullptr) charge.draw_on(&(budget->*pool), source);
  }
};

}  // namespace postern
