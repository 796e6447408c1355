// What a policy says, validated and with its patterns compiled. docs/reference/policy.md describes
// each key.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "policy/address.hpp"
#include "policy/glob.hpp"
#include "policy/path_selector.hpp"

namespace postern {

// Where something was written. Lines and columns count from 1; a flag has line 0.
struct Source {
  std::shared_ptr<const std::string> file;
  int line = 1;
  int column = 1;
};

enum class Protocol : std::uint8_t { none, tcp, rest, graphql, mcp, json_rpc, websocket };
enum class Enforcement : std::uint8_t { enforce, audit };
enum class OperationType : std::uint8_t { query, mutation, subscription, any };
enum class Signing : std::uint8_t { none, sigv4, sigv4_body, sigv4_no_body };

// As the policy file spells it.
std::string_view name_of(Protocol protocol);

struct NamedMatcher {
  std::string name;
  Matcher matcher;
};

struct HttpRule {
  std::string method = "*";  // Upper case.
  std::optional<Glob> path;  // None fits every path.
  std::vector<NamedMatcher> query;
  bool fits_upgrade = true;         // A handshake on a websocket endpoint.
  std::optional<Glob> folded_path;  // In a deny rule: `path` in lower case.
};

struct GraphqlRule {
  OperationType type = OperationType::any;
  std::optional<Glob> name;
  std::optional<Matcher> fields;
  std::optional<Matcher> nested_fields;
};

struct RpcRule {
  std::optional<Glob> method;  // None fits every method.
  std::optional<Matcher> tool;
  std::optional<Matcher> uri;
  std::optional<Matcher> prompt;
};

// Holds the part for its endpoint's protocol. With none, it matches nothing.
struct Rule {
  Source source;
  std::string summary;  // For a person: "GET /repos/**", or "access: read-only".
  std::optional<HttpRule> http;
  std::optional<GraphqlRule> graphql;
  std::optional<RpcRule> rpc;
  std::vector<NamedMatcher> arguments;  // Named by dotted path.
  // Why this deny rule can never match, if so. It then denies everything.
  std::string why_dead;
};

// For a refusal: which rule it is, and what is wrong with it.
std::string describe_dead(const Rule& rule);

struct PersistedQuery {
  OperationType type = OperationType::query;
  std::string name;
  std::vector<std::string> fields;
};

struct GraphqlOptions {
  bool allow_registered = false;
  std::map<std::string, PersistedQuery, std::less<>> registry;
  bool rules_per_field = false;
  bool over_websocket = false;  // A websocket endpoint that has GraphQL policy.
};

struct McpOptions {
  bool strict_tool_names = true;
  bool allow_all_methods = false;
  bool filter_tools = true;
  std::vector<std::string> versions;
};

struct GitPush {
  Matcher refs;
  bool allow_delete = false;
  bool own_branches = false;
  Matcher options;
};

struct CredentialOptions {
  std::string provider;
  bool rewrite_body = false;
  bool rewrite_websocket = false;
  bool allow_uninspected = false;
  Signing signing = Signing::none;
  std::string signing_service;
  std::string signing_region;
};

struct Entry;

struct Endpoint {
  static constexpr std::size_t default_max_body_bytes = std::size_t{4} << 20;

  Source source;
  const Entry* entry = nullptr;  // Set by Policy.
  std::string host;              // Canonical; empty fits every host.
  std::optional<Glob> host_glob;
  std::vector<std::uint16_t> ports;
  PathSelector path;
  bool has_dead_path = false;  // No request has that path, so its deny rules count for all.
  Protocol protocol = Protocol::none;
  bool skip_tls = false;
  Enforcement enforcement = Enforcement::enforce;
  bool states_enforcement = false;  // It is written, here or on the entry.
  std::vector<Rule> allow;          // A preset is spelled out as rules.
  std::vector<Rule> deny;
  std::vector<Rule> ask;  // They match as deny rules do, and a person may let each request through.
  std::vector<IpRange> allowed_ips;  // Sorted.
  bool allow_encoded_slash = false;
  bool follow_redirects = false;
  std::size_t max_body_bytes = default_max_body_bytes;
  GraphqlOptions graphql;
  McpOptions mcp;
  std::optional<GitPush> git_push;
  CredentialOptions credentials;

  bool is_opaque() const { return skip_tls || protocol == Protocol::tcp; }
  bool is_inspected() const { return !is_opaque() && protocol != Protocol::none; }
  bool fits_host(std::string_view name) const;
  bool fits_port(std::uint16_t port) const;
};

struct Binary {
  std::string path;
  std::optional<Glob> glob;
  std::string sha256;  // Lower-case hex; empty if the content is not pinned.
};

// Sorted, with each name once.
using TaintSet = std::vector<std::string>;

struct Entry {
  Source source;
  std::string key;
  std::size_t fingerprint = 0;  // Of what was written.
  std::vector<Endpoint> endpoints;
  std::vector<Binary> binaries;
  TaintSet taints;     // What a response from here gives the workload.
  TaintSet tolerates;  // It includes `taints`.
};

struct Redaction;

struct Middleware {
  Source source;
  std::string key;
  std::size_t fingerprint = 0;
  std::int64_t order = 0;
  bool fail_open = false;
  Matcher include;
  Matcher exclude;
  std::shared_ptr<const Redaction> redaction;

  bool selects(std::string_view host) const {
    return include.matches(host) && !exclude.matches(host);
  }
};

enum class Containment : std::uint8_t { scoped, sealed };

// The parts of a policy that confine a process, and have no effect on traffic.
struct Confinement {
  std::optional<bool> include_workdir;
  std::vector<std::string> read_only;
  std::vector<std::string> read_write;
  std::optional<bool> landlock_best_effort;
  std::optional<std::string> run_as_user;
  std::optional<std::string> run_as_group;
  std::vector<std::string> allow_exec;
  std::optional<Containment> containment;
};

}  // namespace postern
