#include "config/default_endpoint.hpp"

#include <algorithm>

#include "config/load_policy.hpp"

namespace postern {

const Endpoint& default_endpoint(Protocol protocol) {
  static const Entry nameless = [] {
    Diagnostics diagnostics;
    const auto policy =
        parse_policy(R"(network_policies: {defaults: {binaries: ["/**"], endpoints: [
        {host: rest.test, port: 1, protocol: rest, access: full},
        {host: graphql.test, port: 1, protocol: graphql, access: full},
        {host: mcp.test, port: 1, protocol: mcp, rules: [allow: {method: ping}]},
        {host: json-rpc.test, port: 1, protocol: json-rpc, rules: [allow: {method: ping}]}]}})",
                     diagnostics);
    Entry entry{.endpoints = policy->entries().front().endpoints};
    for (Endpoint& endpoint : entry.endpoints) {
      endpoint.entry = &nameless;
      endpoint.allow.clear();
    }
    return entry;
  }();
  return *std::find_if(nameless.endpoints.begin(), nameless.endpoints.end(),
                       [&](const Endpoint& one) { return one.protocol == protocol; });
}

}  // namespace postern
