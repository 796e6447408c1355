#include "config/read_endpoint.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/dead_patterns.hpp"
#include "config/read_destination.hpp"
#include "config/read_options.hpp"

namespace postern {
namespace {

constexpr std::array<std::string_view, 28> endpoint_keys{
    "host", "port", "ports", "protocol", "tls", "allowed_ips", "allow_uninspected_credentials",
    // The rest make no sense for `protocol: tcp`.
    "path", "enforcement", "access", "rules", "deny_rules", "ask_rules", "allow_encoded_slash",
    "persisted_queries", "graphql_persisted_queries", "graphql_max_body_bytes", "json_rpc", "mcp",
    "graphql_rules_per_field", "git", "request_body_credential_rewrite",
    "websocket_credential_rewrite", "credential_binding", "credential_signing", "signing_service",
    "signing_region", "follow_redirects"};
constexpr std::size_t tcp_key_count = 7;

std::optional<Enforcement> read_enforcement(const Field& field) {
  return field.keyword<Enforcement>(
      {{"enforce", Enforcement::enforce}, {"audit", Enforcement::audit}});
}

std::optional<Protocol> read_protocol(const Field& field) {
  using enum Protocol;
  const std::string word = field.is_map() || field.is_list() ? "" : field.text().value_or("");
  const bool is_http = list_has("http,https,http1,http/1.1,http2,http/2,h2,grpc", word);
  if (is_http || list_has("ws,wss", word)) {
    field.error(fmt::format(
        "'{}' is not one of rest, graphql, mcp, json-rpc, websocket, tcp; did you mean '{}'?", word,
        is_http ? "rest" : "websocket"));
    return std::nullopt;
  }
  if (iequals(word, "sql")) {
    field.error("postern cannot inspect sql; 'protocol: tcp' relays it unread");
    return std::nullopt;
  }
  return field.keyword<Protocol>({{"rest", rest},
                                  {"graphql", graphql},
                                  {"mcp", mcp},
                                  {"json-rpc", json_rpc},
                                  {"websocket", websocket},
                                  {"tcp", tcp}});
}

bool read_skip_tls(const Field& field) {
  const auto skip =
      field.keyword<bool>({{"skip", true}, {"terminate", false}, {"passthrough", false}});
  if (skip == false)
    field.warn("this value changes nothing: TLS is ended and inspected unless 'tls' is 'skip'");
  return skip.value_or(false);
}

void read_path(const Field& field, Endpoint& endpoint) {
  const auto pattern = field.text().value_or("");
  if (!pattern.empty() && pattern != "**" && !pattern.starts_with('/')) {
    field.error("it must start with '/', or be '**'");
  } else if (const auto glob = Glob::compile(pattern, Separator::slash); glob && !pattern.empty()) {
    endpoint.has_dead_path = warn_of_dead_path(field, *glob) && why_no_path(fold_case(*glob), true);
  }
  const Protocol protocol = endpoint.protocol;
  auto selector =
      PathSelector::compile(pattern, protocol == Protocol::graphql || protocol == Protocol::mcp ||
                                         protocol == Protocol::json_rpc);
  if (selector) {
    endpoint.path = std::move(*selector);
  } else {
    field.error(fmt::format("'{:.60}' is not a valid glob: {}", pattern, selector.error()));
  }
}

bool read_follow_redirects(const Field& field, const Endpoint& endpoint) {
  const bool follows = field.boolean().value_or(false);
  if (follows && endpoint.skip_tls) {
    field.error("with 'tls: skip' nothing is read, so no redirect can be seen");
  } else if (follows && endpoint.is_inspected() && endpoint.protocol != Protocol::rest) {
    field.error(fmt::format("it is for downloads from a rest endpoint, and this one is for {}",
                            name_of(endpoint.protocol)));
  }
  return follows;
}

void check_rules_are_present(const Field& field, const Endpoint& endpoint, bool has_access) {
  if (field["access"] && field["rules"])
    field["access"].error("an endpoint has 'access' or 'rules', not both");
  const bool is_rpc = endpoint.protocol == Protocol::mcp || endpoint.protocol == Protocol::json_rpc;
  if (is_rpc && field["access"]) {
    field["access"].error(fmt::format("{} has no presets; list its methods under 'rules'",
                                      name_of(endpoint.protocol)));
  } else if (is_rpc && !field["rules"] && !endpoint.mcp.allow_all_methods) {
    field["rules"].error(fmt::format("an endpoint for {} needs them", name_of(endpoint.protocol)));
  } else if (!is_rpc && endpoint.protocol != Protocol::none && !field["rules"] && !has_access) {
    field.error("it needs 'access' or 'rules' to say what is allowed");
  }
}

}  // namespace

EndpointDefaults read_endpoint_defaults(const Field& entry) {
  return {read_enforcement(entry["enforcement"]), read_access(entry["access"]),
          entry["access"].source()};
}

Endpoint read_endpoint(const Field& field, const EndpointDefaults& defaults) {
  field.expect_keys(endpoint_keys);
  Endpoint endpoint{.source = field.source()};
  if (field && !field.is_map()) return endpoint;
  const auto protocol = read_protocol(field["protocol"]);
  endpoint.protocol = protocol.value_or(Protocol::none);
  endpoint.skip_tls = read_skip_tls(field["tls"]);
  read_destination(field, endpoint);
  if (endpoint.protocol == Protocol::tcp) {
    endpoint.credentials.allow_uninspected =
        field["allow_uninspected_credentials"].boolean().value_or(false);
    for (const auto key : std::span(endpoint_keys).subspan(tcp_key_count)) {
      if (field[key]) field[key].error("'protocol: tcp' is relayed unread, so this cannot apply");
    }
    return endpoint;
  }
  endpoint.enforcement = read_enforcement(field["enforcement"])
                             .value_or(defaults.enforcement.value_or(Enforcement::enforce));
  endpoint.states_enforcement = field["enforcement"] || defaults.enforcement;
  auto access = read_access(field["access"]);
  if (field["protocol"] && !protocol) return endpoint;  // The other keys mean nothing without it.

  const bool is_rpc = protocol == Protocol::mcp || protocol == Protocol::json_rpc;
  if (!field["access"] && !field["rules"] && !is_rpc) access = defaults.access;
  const bool restricts = field["rules"] || field["deny_rules"] || field["ask_rules"] ||
                         field["git"] || access.value_or(Access::full) != Access::full;
  if (endpoint.skip_tls && field["ask_rules"])
    field["ask_rules"].error("with 'tls: skip' no request is seen, so none could be asked about");
  if (endpoint.skip_tls && (restricts || protocol)) {
    field["tls"].warn(
        "with 'skip' nothing is inspected, so this endpoint's rules do not apply and every request "
        "passes");
  } else if (restricts && !protocol) {
    endpoint.protocol = Protocol::rest;
  }

  read_path(field["path"], endpoint);
  read_options(field, endpoint);
  endpoint.follow_redirects = read_follow_redirects(field["follow_redirects"], endpoint);
  check_rules_are_present(field, endpoint, access || field["access"]);
  read_rules(field, endpoint);
  if (access)
    add_preset(*access, field["access"] ? field["access"].source() : defaults.access_source,
               endpoint);
  return endpoint;
}

}  // namespace postern
