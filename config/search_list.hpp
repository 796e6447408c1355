// The `search` and `ndots` of resolv.conf, by which a short name stands for a full one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace postern {

struct Settings;

struct SearchList {
  std::vector<std::string> suffixes;
  std::size_t ndots = 1;

  static SearchList of_system();
  // The names to look up for a host, in order. Only a name with fewer than `ndots` dots is short.
  std::vector<std::string> candidates(const std::string& host) const;
};

// Those that workloads use: `dns.search`, or else the system's as they were at the start.
const std::vector<std::string>& search_suffixes(const Settings& settings);
// Whether a workload's resolver makes `host` of `name`, as web.tools.svc.cluster.local of
// web.tools.
bool is_short_for(std::string_view name, std::string_view host, const Settings& settings);

}  // namespace postern
