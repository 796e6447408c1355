// The `search` and `ndots` of resolv.conf, by which a short name stands for a full one.
#pragma once

#include <string>
#include <vector>

namespace postern {

struct SearchList {
  std::vector<std::string> suffixes;
  std::size_t ndots = 1;

  static SearchList of_system();
  // The names to look up for a host, in order. Only a name with fewer than `ndots` dots is short.
  std::vector<std::string> candidates(const std::string& host) const;
};

}  // namespace postern
