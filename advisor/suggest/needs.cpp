#include "advisor/suggest/needs.hpp"

#include <fmt/core.h>

#include "advisor/suggest/downloads.hpp"
#include "advisor/suggest/literal.hpp"
#include "advisor/suggest/rpc_paths.hpp"
#include "base/text.hpp"
#include "filters/http/message.hpp"
#include "filters/inference/operation.hpp"
#include "policy/methods.hpp"

namespace postern::suggest {
namespace {

constexpr std::size_t max_notes = 100;
constexpr std::size_t max_path_depth = 64;

bool is_plain_name(std::string_view name) {
  return !name.empty() && !has_glob_syntax(name) && printable(name) == name;
}

std::optional<Protocol> service_protocol(std::string_view name) {
  for (const auto protocol :
       {Protocol::graphql, Protocol::mcp, Protocol::json_rpc, Protocol::websocket}) {
    if (name == name_of(protocol)) return protocol;
  }
  return std::nullopt;
}

// "mutation Name {first second}; query {third}"
bool read_graphql(std::string_view text, Service& service) {
  for (const auto item : split(text, ';')) {
    const auto type = cut(trim(item), ' ').first;
    const auto fields = cut(item, '{').second;
    if (!list_has("query,mutation,subscription", type) || !fields.ends_with('}')) return false;
    for (const auto field : split(fields.substr(0, fields.size() - 1), ' ')) {
      if (!is_plain_name(field)) return false;
      service.calls[lowercase(type)].emplace(field);
    }
  }
  return true;
}

// "tools/call read_file, tools/list", with words in parentheses for what is not a call.
bool read_rpc(std::string_view text, Service& service) {
  for (const auto item : split(text, ',')) {
    if (trim(item) == "(more)") return false;
    if (trim(item).starts_with('(')) continue;
    const auto method = percent_decode(cut(trim(item), ' ').first).value_or("");
    const auto name = percent_decode(cut(trim(item), ' ').second).value_or("");
    const bool needs_name =
        service.protocol == Protocol::mcp && (method == "tools/call" || method == "prompts/get");
    if (!is_plain_name(method) || (needs_name && !is_plain_name(name))) return false;
    auto& names = service.calls[method];
    if (needs_name) names.insert(name);
  }
  return true;
}

// Its own, and those that "(upgrade)" and "(as DELETE)" in its operation stand for.
std::vector<std::string_view> methods_needed_by(const AuditRecord& record) {
  std::vector<std::string_view> methods{record.method};
  for (const auto item : split(record.operation, ',')) {
    if (trim(item) == "(upgrade)") methods.emplace_back("POST");
    const auto [word, method] = cut(cut(trim(item), ')').first, ' ');
    if (word == "(as" && is_known_method(method)) methods.push_back(method);
  }
  return methods;
}

bool has_deny_rules(const Result<Admission>& listed) {
  return listed && std::any_of(listed->endpoints.begin(), listed->endpoints.end(),
                               [](const Endpoint* one) { return !one->deny.empty(); });
}

// Where the policy allows more than reading, the host is an API, whatever a path looks like.
bool is_only_read(const Result<Admission>& listed) {
  const auto reads = [](const Rule& rule) {
    return rule.http && list_has("GET,HEAD,OPTIONS", rule.http->method);
  };
  return !listed || std::ranges::all_of(listed->endpoints, [&](const Endpoint* one) {
    return one->deny.empty() && std::ranges::all_of(one->allow, reads);
  });
}

bool is_granted(const Selection& own, const std::string& path, const std::string& call,
                const std::string& name) {
  if (own.endpoint == nullptr || own.covering.empty()) return false;
  const auto allows = [&](const Endpoint* one) { return allows_call(*one, call, name); };
  switch (own.endpoint->protocol) {
    case Protocol::websocket:
      if (name.empty()) return judge_http(own, {call, path}).passes();
      [[fallthrough]];
    case Protocol::graphql:
      return std::ranges::all_of(own.covering, [&](const Endpoint* one) {
        return allows(one) || (one != own.endpoint && one->protocol != Protocol::graphql);
      });
    default: return std::ranges::any_of(own.covering, allows);
  }
}

}  // namespace

Needs::Needs(const Policy& policy, const InferenceSettings* inference)
    : policy_(policy), inference_(inference), granted_(policy) {
  if (inference != nullptr) granted_models_.emplace(*inference->gate);
}

Result<Admission> listing_of(const Policy& policy, const Authority& authority) {
  return admit(policy, {.identity = Caller::Identity::unchecked}, authority);
}

void Needs::note(const Authority& authority, std::string_view why) {
  if (notes_.size() < max_notes)
    notes_.insert(printable(fmt::format("{}: {}", authority.text(), why)));
}

void Needs::add(const AuditRecord& record) {
  const auto host = canonical_host(record.host);
  if (!record.breaks_policy() || !host || record.port == 0) return;
  const Key key{std::string(record.binary), {*host, record.port}};
  const Authority& authority = key.second;
  if (record.reason == "deny_rule_matched")
    denied_[authority].emplace(lowercase(record.method), record.path);
  if (record.is_quiet_under(policy_)) return;
  if (record.reason == "address_not_allowed" || *host == "localhost" ||
      AddressRule{.allow_private = true}.check_unresolved(authority)) {
    forbidden_.insert(authority);
    return note(authority, "its address is not allowed");
  }
  const bool lacks_a_grant =
      list_has("host_not_allowed,binary_not_allowed,no_rule_matched", record.reason) ||
      (record.reason == "malformed_request" && contains(record.message, "allow_encoded_slash"));
  if (!lacks_a_grant)
    return note(authority, fmt::format("requests that were refused as {}", record.reason));
  if (!record.binary.empty() && !record.binary.starts_with('/'))
    return note(authority, "its caller's path is not a full one");
  if (add_model_caller(record, authority)) return;

  const auto listed = listing_of(policy_, authority);
  if (!record.method.empty()) {
    if (const auto why = add_request(record, key, listed)) note(authority, *why);
  } else if (granted_.admission(record, authority)) {
    return;
  } else if (record.has_carried_bytes || (listed && listed->mode == Admission::Mode::opaque) ||
             (record.port != 80 && record.port != 443)) {
    needs_[key].wants_raw_bytes = true;
  } else {
    note(authority, "a connection that carried no request; does the client trust postern's CA?");
  }
}

bool Needs::add_model_caller(const AuditRecord& record, const Authority& authority) {
  if (record.reason != "binary_not_allowed" || record.binary.empty()) return false;
  // Without the configuration: the policy refuses a binary only at a host that it lists.
  const bool is_taken_over =
      inference_ != nullptr ? inference_->takes_over(authority) : !listing_of(policy_, authority);
  if (!is_taken_over) return false;
  Request request;
  request.method = record.method;
  request.target = record.path;
  if (!inference::is_for_routes(request, authority.host)) {
    // A record does not say whether a GET asked for an upgrade to a WebSocket.
    request.is_upgrade = true;
    if (!inference::is_for_routes(request, authority.host)) return false;
  }
  if (inference_ == nullptr) {
    if (record.method.empty() && authority.host != inference_host) return false;
    note(authority, fmt::format("model calls by {:.200}, which belongs under inference.binaries; "
                                "give the configuration with --config",
                                record.binary));
  } else if (!granted_models_->admission(record, authority)) {
    model_callers_.emplace(record.binary);
  }
  return true;
}

bool Needs::add_download(const AuditRecord& record, const Key& key, const Result<Admission>& listed,
                         const Target& target) {
  if (!is_only_read(listed)) return false;
  const Downloads found = downloads_like(record, target.path);
  for (const auto& glob : found.globs) {
    auto& pattern = needs_[key].downloads[glob];
    if (pattern.glob.empty()) pattern = {glob, true, false, target.path, true};
    pattern.has_encoded_slash |= target.has_encoded_slash || (found.has_scoped_names && !listed);
  }
  return !found.globs.empty();
}

std::optional<std::string> Needs::add_request(const AuditRecord& record, const Key& key,
                                              const Result<Admission>& listed) {
  const auto target = Target::parse(record.path);
  if (!target || !is_token(record.method) || record.method == "*" ||
      std::cmp_greater(std::count(record.path.begin(), record.path.end(), '/'), max_path_depth)) {
    return "a method or path that no rule can name";
  }
  const Selection selection = listed ? select_endpoint(*listed, target->path, false) : Selection();
  const auto methods = methods_needed_by(record);
  for (const std::string_view method : methods) {
    if (judge_http(selection, {method, target->path}).kind == Verdict::Kind::denied)
      return "requests that a deny rule covers";
  }

  const auto admitted = granted_.admission(record, key.second);
  const Selection own = admitted ? select_endpoint(*admitted, target->path, false) : Selection();
  if (service_protocol(record.protocol)) {
    if (has_glob_syntax(target->path)) return "a method or path that no rule can name";
    rpc_paths_[key.second].insert(target->path);
    return add_calls(record, key, own, target->path);
  }
  const auto is_allowed = [&](auto method) {
    return judge_http(own, {method, target->path}).passes();
  };
  if (own.endpoint != nullptr && own.endpoint->protocol == Protocol::rest &&
      (!target->has_encoded_slash || own.endpoint->allow_encoded_slash) &&
      !is_push(target->path, {}) && std::ranges::all_of(methods, is_allowed)) {
    return std::nullopt;
  }
  if (selection.endpoint != nullptr && selection.endpoint->protocol != Protocol::rest) {
    // A rule for the path would let every operation through.
    rpc_paths_[key.second].insert(target->path);
    if (own.endpoint != nullptr && own.endpoint->protocol != Protocol::rest) return std::nullopt;
    return fmt::format(
        "{} is a {} endpoint, whose operations the log lacks; add the binary to the entry {}, or "
        "run with --learn",
        target->path, name_of(selection.endpoint->protocol), selection.endpoint->entry->key);
  }
  const auto limits_pushes = [](const Endpoint* one) { return one->git_push.has_value(); };
  if (is_push(target->path, {}) && (std::ranges::any_of(selection.covering, limits_pushes) ||
                                    std::ranges::any_of(selection.denying, limits_pushes))) {
    return "a push, whose refs belong under git.push";
  }
  if (methods.size() == 1 && add_download(record, key, listed, *target)) return std::nullopt;
  if (may_be_rpc(record, target->path)) {
    rpc_paths_[key.second].insert(target->path);
    needs_[key].unread_paths.insert(target->path);
    return std::nullopt;
  }
  // Another entry's deny rules would not bind a new one, so its rules stay exact.
  for (const std::string_view method : methods)
    needs_[key].paths[std::string(method)].add(target->path, !has_deny_rules(listed));
  return std::nullopt;
}

std::optional<std::string> Needs::add_calls(const AuditRecord& record, const Key& key,
                                            const Selection& own, const std::string& path) {
  if (contains(record.message, " with these arguments") ||
      contains(record.message, " of this resource")) {
    return fmt::format("{:.200}, which a rule limits by values that the log lacks",
                       record.operation);
  }
  if (contains(record.message, " is no event stream "))
    return fmt::format("GET {:.200}, which is not MCP and needs a rest endpoint", record.path);
  Service read{service_protocol(record.protocol).value_or(Protocol::none)};
  // The cure is an endpoint for that very path. It needs a rule, and every session began with this.
  const bool lacks_path = contains(record.message, " ends a session only ") &&
                          (own.endpoint == nullptr || own.endpoint->path.pattern() != path);
  if (read.protocol == Protocol::websocket && record.operation.empty()) {
    read.calls[record.method == "GET" ? "GET" : "WEBSOCKET_TEXT"];
  } else if (!(read.protocol == Protocol::mcp || read.protocol == Protocol::json_rpc
                   ? read_rpc
                   : read_graphql)(record.operation, read)) {
    return fmt::format("an operation that no rule can name: {:.200}", record.operation);
  }
  Service& service = needs_[key].services[path];
  if (service.protocol != Protocol::mcp) service.protocol = read.protocol;
  if (lacks_path) service.calls["initialize"];
  for (const auto& [call, names] : read.calls) {
    if (names.empty() && !is_granted(own, path, call, "")) service.calls[call];
    for (const auto& name : names) {
      if (!is_granted(own, path, call, name)) service.calls[call].insert(name);
    }
  }
  return std::nullopt;
}

}  // namespace postern::suggest
