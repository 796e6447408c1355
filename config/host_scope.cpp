#include "config/host_scope.hpp"

#include <set>

#include "base/text.hpp"
#include "config/read_destination.hpp"
#include "policy/address.hpp"

namespace postern {

std::string HostScope::text() const {
  std::set<std::string> patterns;
  for (const Glob& glob : hosts.any) patterns.insert(glob.pattern());
  return join({patterns.begin(), patterns.end()}, ",");
}

HostScope read_host_scope(const Field& field) {
  if (!field && !field.key().empty())
    field.error("name at least one host, or remove the key for every host");
  HostScope scope;
  for (const auto& item : field.one_or_more()) {
    const auto text = item.required_text();
    if (!text) continue;
    if (*text == "*" || *text == "**") return {};
    // A policy only warns of this, since there it allows less. Here it would allow more.
    if (!is_alnum_or(*text, "*.-_") && !IpAddress::parse(*text)) {
      item.error("expected a name, an address or *.NAME, with no scheme, port or path");
      continue;
    }
    Endpoint endpoint;
    read_host(item, endpoint);
    scope.hosts.any.push_back(endpoint.host_glob.value_or(Glob::literal(endpoint.host)));
  }
  return scope;
}

}  // namespace postern
