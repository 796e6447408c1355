#include "advisor/suggest/draft.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "advisor/suggest/literal.hpp"
#include "base/text.hpp"
#include "config/yaml_edit.hpp"

namespace postern::suggest {
namespace {

std::string yaml_list(const std::set<std::string>& items) {
  std::vector<std::string> scalars;
  for (const auto& item : items) scalars.push_back(yaml_scalar(item));
  return "[" + join(scalars, ", ") + "]";
}

std::string http_rule(std::string_view method, std::string_view glob) {
  return fmt::format("{{method: {}, path: {}}}", yaml_scalar(method), yaml_scalar(glob));
}

std::vector<std::string> rules_for(const Service& service, const std::string& path) {
  std::vector<std::string> rules;
  for (const auto& [call, names] : service.calls) {
    if (service.protocol == Protocol::websocket && names.empty()) {
      rules.push_back(http_rule(call, path));
    } else if (service.protocol == Protocol::websocket || service.protocol == Protocol::graphql) {
      rules.push_back(fmt::format("{{operation_type: {}, fields: {}}}", call, yaml_list(names)));
    } else if (names.empty()) {
      rules.push_back(fmt::format("{{method: {}}}", yaml_scalar(call)));
    } else {
      for (const auto& name : names)
        rules.push_back(fmt::format("{{method: {}, {}: {}}}", call,
                                    call == "tools/call" ? "tool" : "prompt", yaml_scalar(name)));
    }
  }
  return rules;
}

struct NewEndpoint {
  Protocol protocol = Protocol::rest;
  // The one that reads these requests today. Endpoints that overlap must agree on their options.
  const Endpoint* peer = nullptr;
  bool audits = false;
  bool allow_encoded_slash = false;
  std::vector<std::string> rules;  // Each perhaps with a comment.
  std::set<std::string> deny_rules;
  std::set<std::string> refs;
  bool allows_all_mcp = false;
};

void copy_options(const Endpoint& peer, std::vector<std::string>& lines) {
  const CredentialOptions& credentials = peer.credentials;
  if (credentials.rewrite_body) lines.emplace_back("request_body_credential_rewrite: true");
  if (credentials.rewrite_websocket) lines.emplace_back("websocket_credential_rewrite: true");
  if (!credentials.provider.empty())
    lines.push_back(
        fmt::format("credential_binding: {{provider: {}}}", yaml_scalar(credentials.provider)));
  if (credentials.signing != Signing::none) {
    constexpr std::array modes{"", "sigv4", "sigv4:body", "sigv4:no_body"};
    lines.push_back("credential_signing: " +
                    yaml_scalar(modes.at(static_cast<std::size_t>(credentials.signing))));
    lines.push_back("signing_service: " + yaml_scalar(credentials.signing_service));
    if (!credentials.signing_region.empty())
      lines.push_back("signing_region: " + yaml_scalar(credentials.signing_region));
  }
  if (peer.max_body_bytes != Endpoint::default_max_body_bytes) {
    const std::string_view key = peer.protocol == Protocol::mcp ? "mcp" : "json_rpc";
    lines.push_back(peer.protocol == Protocol::graphql
                        ? fmt::format("graphql_max_body_bytes: {}", peer.max_body_bytes)
                        : fmt::format("{}: {{max_body_bytes: {}}}", key, peer.max_body_bytes));
  }
}

void note_unread(Needs& needs, const Authority& authority, std::string_view path) {
  needs.note(authority,
             fmt::format("{:.200} looks like GraphQL or RPC, and the log lacks its operations; run "
                         "with --learn, or add an endpoint with its protocol",
                         path));
}

// What one binary is granted at one host and port.
class Grant {
 public:
  Grant(const Policy& policy, Needs& needs, const Needs::Key& key)
      : needs_(needs),
        authority_(key.second),
        listed_(listing_of(policy, authority_)),
        own_(admit(policy, {.identity = Caller::Identity::known, .binary = key.first},
                   authority_)) {}

  void add_path(const std::string& method, const PathSet::Pattern& pattern);
  void add_service(const std::string& path, const Service& service, Draft& draft);
  void add_push(const std::string& path, const std::set<std::string>& refs);
  // Empty if it grants nothing.
  std::string text(bool wants_raw_bytes) const;

 private:
  const Endpoint* peer_for(std::string_view path) const {
    return listed_ ? select_endpoint(*listed_, path, false).endpoint : nullptr;
  }
  Selection own_selection(std::string_view path) const {
    return own_ ? select_endpoint(*own_, path, false) : Selection();
  }
  std::optional<std::string> rpc_path_within(const std::string& method,
                                             const PathSet::Pattern& pattern) const;
  void keep_denied(const std::string& method, const std::string& pattern, NewEndpoint& endpoint);
  std::string item(const std::vector<std::string>& more) const;

  Needs& needs_;
  const Authority& authority_;
  Result<Admission> listed_;
  Result<Admission> own_;                         // What this binary has already.
  std::map<std::string, NewEndpoint> endpoints_;  // By their `path`.
};

void Grant::add_path(const std::string& method, const PathSet::Pattern& pattern) {
  if (const auto path = rpc_path_within(method, pattern)) {
    if (!pattern.is_folded) return note_unread(needs_, authority_, *path);
    return needs_.note(authority_,
                       fmt::format("{} {:.200}, which would take in the RPC path {:.200}", method,
                                   pattern.glob, *path));
  }
  const Endpoint* peer = peer_for(pattern.example);
  const Selection own = own_selection(pattern.example);
  const bool lacks_slash =
      pattern.has_encoded_slash && peer != nullptr && !peer->allow_encoded_slash;
  if (!pattern.is_folded && !lacks_slash && judge_http(own, {method, pattern.example}).passes())
    return;
  // To differ from its peer, an endpoint needs a longer path. Audit mode would grant everything.
  const bool audits = peer != nullptr && peer->enforcement == Enforcement::audit;
  const bool stands_apart = lacks_slash || (audits && own.endpoint == nullptr);
  NewEndpoint& endpoint = endpoints_[stands_apart      ? pattern.glob
                                     : peer == nullptr ? ""
                                                       : std::string(peer->path.pattern())];
  endpoint.peer = peer;
  endpoint.audits = audits && own.endpoint != nullptr;
  endpoint.allow_encoded_slash |=
      pattern.has_encoded_slash || (peer != nullptr && peer->allow_encoded_slash);
  endpoint.rules.push_back(http_rule(method, pattern.glob));
  if (!pattern.is_folded || pattern.is_chosen) return;
  endpoint.rules.back() +=
      pattern.is_for_packages
          ? fmt::format("  # every package, since it asked for {:.100}", pattern.example)
          : fmt::format("  # folded from {} or more siblings, such as {:.100}", PathSet::many,
                        pattern.example);
  keep_denied(method, pattern.glob, endpoint);
  if (iequals(method, "GET")) keep_denied("HEAD", pattern.glob, endpoint);
}

// A path of GraphQL or RPC that a rule for this pattern would open.
std::optional<std::string> Grant::rpc_path_within(const std::string& method,
                                                  const PathSet::Pattern& pattern) const {
  if (pattern.is_for_packages) return std::nullopt;
  const auto& seen = needs_.rpc_paths_at(authority_);
  if (!pattern.is_folded) {
    const bool is_rpc = iequals(method, "POST") && seen.contains(pattern.example);
    return is_rpc ? std::optional(pattern.example) : std::nullopt;
  }
  const auto glob = Glob::compile(pattern.glob, Separator::slash);
  if (!glob) return std::nullopt;
  const auto start = pattern.glob.substr(0, pattern.glob.find_first_of("*\\"));
  for (auto one = seen.lower_bound(start); one != seen.end() && one->starts_with(start); ++one) {
    if (glob->matches(*one)) return *one;
  }
  if (!listed_) return std::nullopt;
  for (const Endpoint* endpoint : listed_->endpoints) {
    if (endpoint->protocol != Protocol::rest && glob->matches(endpoint->path.pattern()))
      return std::string(endpoint->path.pattern());
  }
  return std::nullopt;
}

void Grant::keep_denied(const std::string& method, const std::string& pattern,
                        NewEndpoint& endpoint) {
  const auto glob = Glob::compile(pattern, Separator::slash);
  if (!glob) return;
  const std::pair start(lowercase(method), pattern.substr(0, pattern.find_first_of("*\\")));
  const auto& denied = needs_.denied_at(authority_);
  for (auto one = denied.lower_bound(start); one != denied.end(); ++one) {
    const auto& [denied_method, path] = *one;
    if (denied_method != start.first || !path.starts_with(start.second)) break;
    if (glob->matches(path)) endpoint.deny_rules.insert(http_rule(method, glob_for(path)));
  }
}

void Grant::add_service(const std::string& path, const Service& service, Draft& draft) {
  auto rules = rules_for(service, path);
  if (rules.empty() && !service.wants_all) return;
  bool is_merged = false;
  for (const Endpoint* own : own_selection(path).covering) {
    if (own->protocol != Protocol::graphql && !own->graphql.over_websocket) continue;
    draft.rules.push_back({own, rules});
    is_merged = true;
  }
  if (is_merged) return;
  const Endpoint* peer = peer_for(path);
  NewEndpoint& endpoint = endpoints_[path] = {
      .protocol = service.protocol, .rules = std::move(rules), .allows_all_mcp = service.wants_all};
  if (peer == nullptr || peer->protocol != service.protocol) return;
  endpoint.peer = peer;
  endpoint.audits =
      peer->enforcement == Enforcement::audit && own_selection(path).endpoint != nullptr;
  endpoint.allow_encoded_slash = peer->allow_encoded_slash;
}

void Grant::add_push(const std::string& path, const std::set<std::string>& refs) {
  add_path("POST", {glob_for(path), false, false, path});
  const auto rule = http_rule("POST", glob_for(path));
  for (auto& [selector, endpoint] : endpoints_) {
    if (std::ranges::count(endpoint.rules, rule) == 0) continue;
    for (const auto& ref : refs) endpoint.refs.insert(glob_for(ref));
  }
}

std::string Grant::item(const std::vector<std::string>& more) const {
  std::string text = fmt::format("    - host: {}\n      port: {}\n", yaml_scalar(authority_.host),
                                 authority_.port);
  if (listed_ && !listed_->addresses.allowed_ips.empty()) {
    std::set<std::string> ranges;
    for (const auto& range : listed_->addresses.allowed_ips) ranges.insert(range.text());
    text += fmt::format("      allowed_ips: {}\n", yaml_list(ranges));
  }
  for (const auto& line : more) text += fmt::format("      {}\n", line);
  return text;
}

std::string Grant::text(bool wants_raw_bytes) const {
  const bool is_opaque = listed_ && listed_->mode == Admission::Mode::opaque;
  if (is_opaque || (endpoints_.empty() && wants_raw_bytes)) {
    if (own_) return {};
    const bool is_tcp = is_opaque ? listed_->endpoints.front()->protocol == Protocol::tcp
                                  : !IpAddress::parse(authority_.host);
    if (listed_ && listed_->mode == Admission::Mode::uninspected)
      return item({"# Nothing here is inspected."});
    return item(
        {fmt::format("{}  # Nothing here is inspected.", is_tcp ? "protocol: tcp" : "tls: skip")});
  }
  std::string text;
  for (const auto& [path, endpoint] : endpoints_) {
    std::vector<std::string> lines;
    if (!path.empty()) lines.push_back("path: " + yaml_scalar(path));
    lines.push_back(fmt::format("protocol: {}", name_of(endpoint.protocol)));
    if (endpoint.audits) {
      lines.emplace_back("enforcement: audit  # as the endpoint that it overlaps");
    } else if (endpoint.peer != nullptr && endpoint.peer->states_enforcement) {
      lines.emplace_back("enforcement: enforce");
    }
    if (endpoint.allow_encoded_slash) lines.emplace_back("allow_encoded_slash: true");
    if (endpoint.peer != nullptr) copy_options(*endpoint.peer, lines);
    if (endpoint.allows_all_mcp) lines.emplace_back("mcp: {allow_all_known_mcp_methods: true}");
    if (!endpoint.refs.empty())
      lines.push_back(fmt::format("git: {{push: {{refs: {}}}}}", yaml_list(endpoint.refs)));
    if (!endpoint.rules.empty()) lines.emplace_back("rules:");
    for (const auto& rule : endpoint.rules) lines.push_back("  - allow: " + rule);
    if (!endpoint.deny_rules.empty())
      lines.emplace_back("deny_rules:  # A deny rule has refused these.");
    for (const auto& rule : endpoint.deny_rules) lines.push_back("  - " + rule);
    text += item(lines);
  }
  return text;
}

// `taken` has, for each key, the last number that was tried behind it.
std::string new_key(const Needs::Key& key, std::map<std::string, int>& taken) {
  std::string stem = key.first.empty() ? "any" : key.first.substr(key.first.rfind('/') + 1, 40);
  stem += "_" + key.second.host;
  std::replace_if(stem.begin(), stem.end(), [](char c) { return !is_alnum(c); }, '_');
  std::string name = stem;
  while (!taken.emplace(name, 1).second) name = fmt::format("{}_{}", stem, ++taken[stem]);
  return name;
}

std::string binary_line(const std::string& binary) {
  if (binary.empty()) return R"("/**"  # Every binary, because the caller was not identified.)";
  return yaml_scalar(binary_pattern_for(binary));
}

}  // namespace

Draft draft(const Policy& policy, Needs& needs) {
  Draft result;
  std::map<std::string, int> keys;
  for (const Entry& entry : policy.entries()) keys.emplace(entry.key, 1);
  for (const auto& [key, need] : needs.all()) {
    if (needs.has_forbidden_address(key.second)) continue;
    Grant grant(policy, needs, key);
    for (const auto& [glob, pattern] : need.downloads) grant.add_path("GET", pattern);
    for (const auto& [method, pattern] : need.chosen) grant.add_path(method, pattern);
    for (const auto& [method, paths] : need.paths) {
      for (const auto& pattern : paths.patterns()) {
        if (!need.services.contains(pattern.example)) grant.add_path(method, pattern);
      }
    }
    for (const auto& path : need.unread_paths) {
      if (!need.services.contains(path)) note_unread(needs, key.second, path);
    }
    for (const auto& [path, service] : need.services) grant.add_service(path, service, result);
    for (const auto& [path, refs] : need.pushes) grant.add_push(path, refs);
    const auto endpoints = grant.text(need.wants_raw_bytes);
    if (endpoints.empty()) continue;
    result.entries.push_back(
        {key.second,
         fmt::format("{}:\n  endpoints:\n{}  binaries:\n    - path: {}\n",
                     yaml_scalar(new_key(key, keys)), endpoints,
                     needs.is_chosen && key.first.empty() ? R"("/**")" : binary_line(key.first))});
  }
  return result;
}

}  // namespace postern::suggest
