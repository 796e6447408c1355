#include "proxy/upstream/search_list.hpp"

#include <algorithm>

#include <resolv.h>

#include "policy/authority.hpp"

namespace postern {

SearchList SearchList::of_system() {
  SearchList list;
  struct __res_state resolver{};
  if (res_ninit(&resolver) != 0) return list;
  for (const char* domain : resolver.dnsrch) {
    if (domain == nullptr) break;
    if (auto suffix = canonical_host(domain)) list.suffixes.push_back(std::move(*suffix));
  }
  list.ndots = resolver.ndots;
  res_nclose(&resolver);
  return list;
}

std::vector<std::string> SearchList::candidates(const std::string& host) const {
  const auto dots = static_cast<std::size_t>(std::ranges::count(host, '.'));
  std::vector<std::string> names;
  if (dots == 0 || dots < ndots) {
    for (const auto& suffix : suffixes) names.push_back(host + "." + suffix);
  }
  // In a pod even api.github.com is short, and no namespace called `com` may stand in for it.
  names.insert(dots >= 2 ? names.begin() : names.end(), host);
  return names;
}

}  // namespace postern
