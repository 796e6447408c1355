// The redirects that a workload's sources may follow.
#pragma once

#include <chrono>
#include <memory>

#include "filters/redirects/location.hpp"
#include "policy/address.hpp"

namespace postern {

struct Redirect {
  // Of the request that the policy allowed, at the start of the chain of redirects.
  struct Start {
    std::string entry;
    Authority authority;
    std::string method;
    std::string target;  // As the rules read its path.
    std::string head;    // What the client chose: its own target, and its headers.
    std::chrono::steady_clock::time_point expiry;
  };

  Start start;
  Location location;
  std::string key;  // The location's.
  int hops = 1;
};

// Any thread may use it.
class Redirects {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  // It may push out older ones.
  virtual void remember(const IpAddress& source, Redirect redirect, TimePoint now) = 0;
  // The one that this call holds, or else one that has not expired. Null if there is none.
  virtual std::shared_ptr<const Redirect> find(const IpAddress& source, std::string_view key,
                                               std::uint64_t call, TimePoint now) = 0;
  // A download may last longer than its redirect, and must still pass after a reload.
  virtual void hold(std::uint64_t call, std::shared_ptr<const Redirect> redirect) = 0;
  virtual void release(std::uint64_t call) = 0;

 protected:
  ~Redirects() = default;
};

}  // namespace postern
