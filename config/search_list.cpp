#include "config/search_list.hpp"

#include <algorithm>

#include <resolv.h>

#include "config/settings.hpp"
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

const std::vector<std::string>& search_suffixes(const Settings& settings) {
  static const SearchList system = SearchList::of_system();
  return settings.dns_search ? *settings.dns_search : system.suffixes;
}

bool is_short_for(std::string_view name, std::string_view host, const Settings& settings) {
  return host.size() > name.size() && host.starts_with(name) && host[name.size()] == '.' &&
         std::ranges::count(search_suffixes(settings), host.substr(name.size() + 1)) > 0;
}

}  // namespace postern
