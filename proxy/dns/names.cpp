#include "proxy/dns/names.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/inference.hpp"
#include "policy/address_rule.hpp"

namespace postern {
namespace {

// What stands before ".suffix".
std::optional<std::string_view> stem_of(std::string_view host, std::string_view suffix) {
  if (!host.ends_with(suffix)) return std::nullopt;
  host.remove_suffix(suffix.size());
  return host.ends_with('.') ? std::optional(host.substr(0, host.size() - 1)) : std::nullopt;
}

enum class Mention : std::uint8_t { none, by_wildcard, by_name };

Mention mention_of(std::string_view host, const Settings& settings, const Policy& policy) {
  if (is_host_alias(host) || host == inference_host || settings.upstream.hosts.contains(host))
    return Mention::by_name;
  if (settings.inference && !settings.inference->gate->index().find(host).empty())
    return Mention::by_name;
  Mention best = Mention::none;
  for (const Endpoint* endpoint : policy.index().find(host)) {
    // An endpoint without a host fits every name, and so tells nothing about this one.
    if (endpoint->host.empty()) continue;
    best = std::max(best, endpoint->host_glob ? Mention::by_wildcard : Mention::by_name);
  }
  return best;
}

// Whether a cluster's DNS could have this name. Under svc.DOMAIN it has SERVICE.NAMESPACE, and
// POD.SERVICE.NAMESPACE, where a pod is named by its ordinal or its address. A pod's resolver turns
// web.tools into web.tools.OWN-NAMESPACE.svc.DOMAIN first, and must go on to the next suffix.
bool fits_cluster_dns(std::string_view host, std::span<const std::string> search_suffixes,
                      const Settings& settings, const Policy& policy) {
  if (search_suffixes.size() < 2 || !search_suffixes[1].starts_with("svc.")) return true;
  const std::string& services = search_suffixes[1];
  const auto own = stem_of(search_suffixes[0], services);
  const auto stem = stem_of(host, services);
  if (!own || !stem) return true;
  const auto labels = split(*stem, '.');
  if (labels.size() != 3) return labels.size() == 2;
  if (labels[2] == "svc") return false;
  if (labels[2] != *own || parse_unsigned(labels[0].substr(labels[0].rfind('-') + 1))) return true;
  const auto service = std::string(stem->substr(0, stem->size() - own->size())) + services;
  return mention_of(service, settings, policy) == Mention::none;
}

}  // namespace

bool is_localhost(std::string_view host) {
  return host == "localhost" || stem_of(host, "localhost");
}

bool name_exists(std::string_view host, std::span<const std::string> search_suffixes,
                 const Settings& settings, const Policy& policy) {
  if (stem_of(host, "in-addr.arpa") || stem_of(host, "ip6.arpa")) return false;
  return std::ranges::all_of(search_suffixes, [&](const std::string& suffix) {
    const auto stem = stem_of(host, suffix);
    if (!stem) return true;
    // `**.svc.cluster.local` fits api.github.com.default.svc.cluster.local too.
    const Mention whole = mention_of(host, settings, policy);
    return whole == Mention::by_name ||
           (whole == Mention::by_wildcard && mention_of(*stem, settings, policy) == Mention::none &&
            fits_cluster_dns(host, search_suffixes, settings, policy));
  });
}

}  // namespace postern
