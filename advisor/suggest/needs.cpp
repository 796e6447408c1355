#include "advisor/suggest/needs.hpp"

#include <fmt/core.h>

#include "advisor/suggest/literal.hpp"
#include "base/text.hpp"
#include "filters/http/message.hpp"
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

}  // namespace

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

  const auto listed = listing_of(policy_, authority);
  if (!record.method.empty()) {
    if (const auto why = add_request(record, key, listed)) note(authority, *why);
  } else if (record.has_carried_bytes || (listed && listed->mode == Admission::Mode::opaque) ||
             (record.port != 80 && record.port != 443)) {
    needs_[key].wants_raw_bytes = true;
  } else {
    note(authority, "a connection that carried no request; does the client trust postern's CA?");
  }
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

  if (const auto protocol = service_protocol(record.protocol)) {
    if (has_glob_syntax(target->path)) return "a method or path that no rule can name";
    Service& service = needs_[key].services[target->path];
    if (service.protocol != Protocol::mcp) service.protocol = *protocol;
    return add_calls(record, service);
  }
  if (selection.endpoint != nullptr && selection.endpoint->protocol != Protocol::rest) {
    // A rule for the path would let every operation through.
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
  // Another entry's deny rules would not bind a new one, so its rules stay exact.
  for (const std::string_view method : methods)
    needs_[key].paths[std::string(method)].add(target->path, !has_deny_rules(listed));
  return std::nullopt;
}

std::optional<std::string> Needs::add_calls(const AuditRecord& record, Service& service) {
  if (contains(record.message, " with these arguments") ||
      contains(record.message, " of this resource")) {
    return fmt::format("{:.200}, which a rule limits by values that the log lacks",
                       record.operation);
  }
  if (contains(record.message, " is no event stream "))
    return fmt::format("GET {:.200}, which is not MCP and needs a rest endpoint", record.path);
  Service read{service.protocol};
  // The cure is an endpoint for that very path. It needs a rule, and every session began with this.
  if (contains(record.message, " ends a session only ")) read.calls["initialize"];
  if (service.protocol == Protocol::websocket && record.operation.empty()) {
    read.calls[record.method == "GET" ? "GET" : "WEBSOCKET_TEXT"];
  } else if (!(service.protocol == Protocol::mcp || service.protocol == Protocol::json_rpc
                   ? read_rpc
                   : read_graphql)(record.operation, read)) {
    return fmt::format("an operation that no rule can name: {:.200}", record.operation);
  }
  for (auto& [call, names] : read.calls) service.calls[call].merge(names);
  return std::nullopt;
}

}  // namespace postern::suggest
