#include "policy/model.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace postern {

std::string_view name_of(Protocol protocol) {
  switch (protocol) {
    case Protocol::none: return "http";
    case Protocol::tcp: return "tcp";
    case Protocol::rest: return "rest";
    case Protocol::graphql: return "graphql";
    case Protocol::mcp: return "mcp";
    case Protocol::json_rpc: return "json-rpc";
    case Protocol::websocket: return "websocket";
  }
  __builtin_unreachable();
}

std::string describe_dead(const Rule& rule) {
  return fmt::format(
      "the deny rule '{:.200}' at {}:{} can never match ({}), so its endpoint refuses everything",
      rule.summary, *rule.source.file, rule.source.line, rule.why_dead);
}

bool Endpoint::fits_host(std::string_view name) const {
  return host_glob ? host_glob->matches(name) : host.empty() || host == name;
}

bool Endpoint::fits_port(std::uint16_t port) const {
  return std::find(ports.begin(), ports.end(), port) != ports.end();
}

}  // namespace postern
