#include "filters/policy_local/proposal.hpp"

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include <fmt/core.h>

#include "base/json/json.hpp"
#include "base/text.hpp"
#include "policy/address_rule.hpp"
#include "policy/methods.hpp"

namespace postern::policy_local {
namespace {

using approvals::Scope;

constexpr std::size_t max_proposed_rules = 16;
constexpr std::size_t max_proposed_scopes = 32;
constexpr std::size_t max_proposed_text = 512;

struct Rejected : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Generated clients send the keys that they do not use, too.
bool says_something(json::Value value) {
  return value.is_true() || value.is_number() || !value.text().empty() || !value.items().empty() ||
         !value.members().empty();
}

void expect_only(json::Value object, std::string_view keys) {
  if (!object.is_object()) throw Rejected("a rule, an endpoint and a binary are each an object");
  for (const auto [key, value] : object.members()) {
    if (!std::ranges::count(split(keys, ','), key) && says_something(value))
      throw Rejected(fmt::format("a proposal cannot set '{:.40}'", key));
  }
}

bool is_plain_path(std::string_view text) {
  return text.starts_with('/') && text.size() <= max_proposed_text &&
         std::ranges::all_of(text, [](char c) { return c > ' ' && c < '\x7f'; });
}

std::vector<std::string> binaries_of(json::Value rule, const std::string& caller) {
  std::vector<std::string> binaries;
  for (const json::Value item : rule["binaries"].items()) {
    const std::string_view path = item.is_string() ? item.text() : item["path"].text();
    if (!is_plain_path(path) || (path != approvals::every_path && contains(path, "*")))
      throw Rejected("a binary is a full path, with no wildcard");
    binaries.emplace_back(path == approvals::every_path ? "" : path);
  }
  if (binaries.empty()) binaries.push_back(caller);
  return binaries;
}

Scope request_in(json::Value item) {
  const json::Value allow = item["allow"];
  expect_only(item, "allow");
  expect_only(allow, "method,path");
  Scope scope{.method = std::string(allow["method"].text()),
              .path = std::string(allow["path"].text())};
  std::ranges::transform(scope.method, scope.method.begin(),
                         [](char c) { return std::toupper(c); });
  if (scope.path == "**") scope.path = approvals::every_path;
  if (scope.method != "*" &&
      (!is_known_method(scope.method) || scope.method == approvals::tunnel_method))
    throw Rejected("a rule needs a usual method, or '*'");
  if (!is_plain_path(scope.path) || scope.path.find_first_of("{}[]\\?") != std::string::npos ||
      !Glob::compile(scope.path, Separator::slash))
    throw Rejected("a rule needs a path that starts with '/', and has no wildcard but '*'");
  scope.is_glob = contains(scope.path, "*");
  return scope;
}

// The methods and paths.
std::vector<Scope> requests_in(json::Value endpoint) {
  std::vector<Scope> requests;
  for (const json::Value item : endpoint["rules"].items()) requests.push_back(request_in(item));
  const std::string_view access = endpoint["access"].text();
  if (!requests.empty() && !access.empty()) throw Rejected("give 'access' or 'rules', not both");
  if (!requests.empty()) return requests;
  if (access.empty() ? says_something(endpoint["protocol"])
                     : !list_has("read-only,read-write,full", access))
    throw Rejected("it needs 'rules', or an 'access' of read-only, read-write or full");
  const std::string_view methods = iequals(access, "read-only")    ? "GET,OPTIONS"
                                   : iequals(access, "read-write") ? "GET,OPTIONS,POST,PUT,PATCH"
                                                                   : "*";
  for (const auto method : split(methods, ',')) {
    requests.push_back({.method = std::string(method),
                        .path = std::string(approvals::every_path),
                        .is_glob = true});
  }
  return requests;
}

std::vector<Authority> places_in(json::Value endpoint) {
  const auto host = canonical_host(endpoint["host"].text());
  if (!host || contains(*host, "*")) throw Rejected("an endpoint needs one host, with no wildcard");
  std::vector<json::Value> ports;
  for (const json::Value port : endpoint["ports"].items()) ports.push_back(port);
  if (ports.empty()) ports.push_back(endpoint["port"]);
  std::vector<Authority> places;
  for (const json::Value port : ports) {
    const auto number = port.integer().value_or(0);
    if (number < 1 || number > UINT16_MAX)
      throw Rejected("an endpoint needs a port from 1 to 65535");
    const Authority& place =
        places.emplace_back(Authority{*host, static_cast<std::uint16_t>(number)});
    if (*host == "localhost" || host->ends_with(".localhost") || is_host_alias(*host) ||
        is_control_plane_port(place.port) || AddressRule{}.check_unresolved(place))
      throw Rejected(fmt::format("{} is not a public address", place.text()));
  }
  return places;
}

std::vector<Scope> scopes_in(json::Value operation, const std::string& caller) {
  expect_only(operation, "addRule,add_rule");
  const json::Value rule =
      (operation["addRule"] ? operation["addRule"] : operation["add_rule"])["rule"];
  expect_only(rule, "name,endpoints,binaries");
  const std::vector<std::string> binaries = binaries_of(rule, caller);
  std::vector<Scope> scopes;
  for (const json::Value endpoint : rule["endpoints"].items()) {
    expect_only(endpoint, "host,port,ports,protocol,enforcement,tls,access,rules");
    for (const auto& [key, only] :
         {std::pair{"protocol", "rest"}, {"enforcement", "enforce"}, {"tls", "terminate"}}) {
      if (says_something(endpoint[key]) && !iequals(endpoint[key].text(), only))
        throw Rejected(fmt::format("in a proposal, '{}' can only be '{}'", key, only));
    }
    const std::vector<Scope> requests = requests_in(endpoint);
    const std::vector<Authority> places = places_in(endpoint);
    if (scopes.size() + binaries.size() * places.size() * requests.size() > max_proposed_scopes)
      throw Rejected("it is more than a person can review; propose less at a time");
    for (const std::string& binary : binaries) {
      for (const Authority& place : places) {
        for (const Scope& request : requests)
          scopes.push_back(
              {binary, place.host, place.port, request.method, request.path, request.is_glob});
      }
    }
  }
  if (scopes.empty()) throw Rejected("a rule needs an endpoint");
  return scopes;
}

}  // namespace

Result<Proposal> read_proposal(std::string_view body, const std::string& caller) {
  const auto document = json::Document::parse(body);
  if (!document) return Refusal(document.error());
  const json::Value root = document->root();
  Proposal proposal{printable(root["intent_summary"].text().substr(0, max_proposed_text))};
  for (const json::Value operation : root["operations"].items()) {
    if (proposal.rules.size() == max_proposed_rules)
      return malformed(fmt::format("a proposal has at most {} operations", max_proposed_rules));
    try {
      proposal.rules.emplace_back(scopes_in(operation, caller));
    } catch (const Rejected& why) {
      proposal.rules.emplace_back(printable(why.what()));
    }
  }
  if (proposal.rules.empty()) return malformed("a proposal needs a list of 'operations'");
  return proposal;
}

}  // namespace postern::policy_local
