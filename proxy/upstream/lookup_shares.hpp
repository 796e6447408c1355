// Which lookups may be sent now, so that one source's unanswered names keep no other waiting.
#pragma once

#include <cstddef>
#include <map>

#include "policy/address.hpp"

namespace postern {

class LookupShares {
 public:
  // A query outlives a client that leaves. c-ares cannot cancel just one, and spins for ever once
  // its 65,536 ids are in use.
  static constexpr std::size_t max_unanswered = 4096;

  explicit LookupShares(std::size_t per_source) : per_source_(per_source) {}

  // A source gets no more than it leaves free, so a newcomer finds room until all are taken.
  bool has_room_for(const IpAddress& source) const {
    const auto found = by_source_.find(source);
    const std::size_t own = found == by_source_.end() ? 0 : found->second;
    return own < per_source_ && unanswered_ + own < max_unanswered;
  }
  void take(const IpAddress& source) {
    ++unanswered_;
    ++by_source_[source];
  }
  void give_back(const IpAddress& source) {
    --unanswered_;
    if (--by_source_[source] == 0) by_source_.erase(source);
  }

 private:
  std::size_t per_source_;
  std::size_t unanswered_ = 0;
  std::map<IpAddress, std::size_t> by_source_;
};

}  // namespace postern
