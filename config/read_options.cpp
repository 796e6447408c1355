#include "config/read_options.hpp"

#include <fmt/core.h>

#include "config/read_rules.hpp"

namespace postern {
namespace {

constexpr std::array<std::string_view, 5> mcp_revisions{"2024-11-05", "2025-03-26", "2025-06-18",
                                                        "2025-11-25", "2026-07-28"};

// Whether the endpoint's protocol is one that reads this field. If not, and it is set, says so.
bool applies(const Field& field, const Endpoint& endpoint,
             std::initializer_list<Protocol> protocols) {
  if (std::find(protocols.begin(), protocols.end(), endpoint.protocol) != protocols.end())
    return true;
  if (field)
    field.warn(fmt::format("this is ignored without 'protocol: {}'", name_of(*protocols.begin())));
  return false;
}

void read_body_limit(const Field& field, Endpoint& endpoint,
                     std::initializer_list<Protocol> protocols) {
  if (!field || (!field.is_map() && !field.is_list() && field.text() == "0")) return;
  const auto limit = field.size();
  if (limit && applies(field, endpoint, protocols)) endpoint.max_body_bytes = *limit;
}

PersistedQuery read_persisted_query(const Field& field) {
  field.expect_keys({"operation_type", "operation_name", "fields"});
  const auto type = read_operation_type(field["operation_type"]);
  if (!field["operation_type"] || type == OperationType::any) {
    field["operation_type"].error("a registered query needs one of query, mutation, subscription");
  }
  PersistedQuery query{type.value_or(OperationType::query),
                       field["operation_name"].text().value_or("")};
  for (const auto& item : field["fields"].items())
    query.fields.push_back(item.required_text().value_or(""));
  return query;
}

void read_graphql(const Field& field, Endpoint& endpoint) {
  const auto protocols = {Protocol::graphql, Protocol::websocket};
  const Field mode = field["persisted_queries"];
  const Field registry = field["graphql_persisted_queries"];
  applies(mode ? mode : registry, endpoint, protocols);
  endpoint.graphql.allow_registered =
      mode.keyword<bool>({{"deny", false}, {"allow_registered", true}}).value_or(false);
  const Field per_field = field["graphql_rules_per_field"];
  endpoint.graphql.rules_per_field =
      per_field.boolean().value_or(false) && applies(per_field, endpoint, protocols);
  for (const auto& item : registry.members())
    endpoint.graphql.registry.emplace(item.key(), read_persisted_query(item));
  read_body_limit(field["graphql_max_body_bytes"], endpoint, protocols);
}

void read_mcp(const Field& field, Endpoint& endpoint) {
  field.expect_keys({"max_body_bytes", "strict_tool_names", "allow_all_known_mcp_methods",
                     "filter_tools", "versions"});
  read_body_limit(field["max_body_bytes"], endpoint, {Protocol::mcp});
  if (endpoint.protocol != Protocol::mcp) {
    for (const auto* key :
         {"strict_tool_names", "allow_all_known_mcp_methods", "filter_tools", "versions"}) {
      if (field[key]) field[key].error("this needs 'protocol: mcp'");
    }
    return;
  }
  McpOptions& mcp = endpoint.mcp;
  mcp.strict_tool_names = field["strict_tool_names"].boolean().value_or(true);
  mcp.allow_all_methods = field["allow_all_known_mcp_methods"].boolean().value_or(false);
  mcp.filter_tools = field["filter_tools"].boolean().value_or(true);
  for (const auto& item : field["versions"].items()) {
    const auto version = item.required_text().value_or("");
    if (std::find(mcp_revisions.begin(), mcp_revisions.end(), version) == mcp_revisions.end()) {
      item.error(fmt::format("'{:.60}' is not a known MCP revision{}", version,
                             did_you_mean(version, mcp_revisions)));
    }
    mcp.versions.push_back(version);
  }
  if (mcp.versions.empty()) mcp.versions.assign(mcp_revisions.begin(), mcp_revisions.end());
}

void read_git(const Field& field, Endpoint& endpoint) {
  field.expect_keys({"push"});
  const Field push = field["push"];
  if (!push) return;
  if (endpoint.protocol != Protocol::rest) push.error("this needs 'protocol: rest'");
  push.expect_keys({"refs", "delete", "own_branches", "options"});
  GitPush& git =
      endpoint.git_push.emplace(GitPush{.allow_delete = push["delete"].boolean().value_or(false)});
  git.own_branches = push["own_branches"].boolean().value_or(false);
  if (git.own_branches && !push["refs"])
    git.refs.any.push_back(*Glob::compile("refs/heads/**", Separator::slash));
  for (const auto& item : push["refs"].items()) {
    auto glob = item.required_text() ? item.glob(Separator::slash) : std::nullopt;
    if (!glob) continue;
    if (glob->pattern().find_first_of("*{") != 0 && !glob->pattern().starts_with("refs/")) {
      item.warn("this never matches: a ref is written in full, as in refs/heads/main");
    }
    git.refs.any.push_back(std::move(*glob));
  }
  for (const auto& item : push["options"].items()) {
    if (auto glob = item.required_text() ? item.glob(Separator::none) : std::nullopt)
      git.options.any.push_back(std::move(*glob));
  }
}

void read_credentials(const Field& field, Endpoint& endpoint) {
  CredentialOptions& options = endpoint.credentials;
  const Field body = field["request_body_credential_rewrite"];
  const Field websocket = field["websocket_credential_rewrite"];
  const bool asks_for_body = body.boolean().value_or(false);
  options.rewrite_body = asks_for_body && applies(body, endpoint, {Protocol::rest});
  options.rewrite_websocket = websocket.boolean().value_or(false) &&
                              applies(websocket, endpoint, {Protocol::websocket, Protocol::rest});
  options.allow_uninspected = field["allow_uninspected_credentials"].boolean().value_or(false);
  if (const Field binding = field["credential_binding"]) {
    binding.expect_keys({"provider"});
    options.provider = binding["provider"].required_text().value_or("");
  }

  const Field signing = field["credential_signing"];
  options.signing = signing
                        .keyword<Signing>({{"sigv4", Signing::sigv4},
                                           {"sigv4:body", Signing::sigv4_body},
                                           {"sigv4:no_body", Signing::sigv4_no_body}})
                        .value_or(Signing::none);
  options.signing_service = field["signing_service"].text().value_or("");
  options.signing_region = field["signing_region"].text().value_or("");
  if (signing && !field["signing_service"])
    field["signing_service"].error("'credential_signing' needs one");
  if (signing && asks_for_body)
    signing.error("this cannot be combined with 'request_body_credential_rewrite'");
}

}  // namespace

void read_options(const Field& field, Endpoint& endpoint) {
  endpoint.allow_encoded_slash = field["allow_encoded_slash"].boolean().value_or(false);
  read_graphql(field, endpoint);
  field["json_rpc"].expect_keys({"max_body_bytes"});
  read_body_limit(field["json_rpc"]["max_body_bytes"], endpoint,
                  {Protocol::json_rpc, Protocol::mcp});
  read_mcp(field["mcp"], endpoint);
  read_git(field["git"], endpoint);
  read_credentials(field, endpoint);
}

}  // namespace postern
