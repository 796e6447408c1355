#include "advisor/authority/neighbourhood.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/target.hpp"

namespace postern::authority {
namespace {

constexpr std::size_t max_uncrowded = 16;

// It ends before a wildcard, and before whatever has other spellings than its letter case.
std::string stem_of_path(std::string_view pattern) {
  if (pattern.empty()) return "";
  const auto* const odd =
      std::ranges::find_if_not(pattern, [](char c) { return is_alnum_or({&c, 1}, "/-._~:@+,="); });
  const auto end = std::min(static_cast<std::size_t>(odd - pattern.begin()), pattern.find("//"));
  std::string stem = lowercase(pattern.substr(0, end));
  if (end == pattern.size() && !stem.ends_with('/')) stem += '/';
  return stem;
}

std::string stem_of_rule(const Endpoint& endpoint, const Rule* rule) {
  std::string stem = stem_of_path(endpoint.path.pattern());
  if (rule == nullptr || !rule->http || !rule->http->path) return stem;
  std::string own = stem_of_path(rule->http->path->pattern());
  return own.size() > stem.size() ? own : stem;
}

// Equal for endpoints that differ at most in their paths and their rules, if they are plain.
std::string kind_of(const Endpoint& one) {
  const CredentialOptions& credentials = one.credentials;
  std::string kind = fmt::format(
      "{} {} {} {} {} {} {} {} {} {} {} {} {}\n{}\n{}\n", one.host, name_of(one.protocol),
      one.skip_tls, static_cast<int>(one.enforcement), one.allow_encoded_slash,
      one.follow_redirects, one.max_body_bytes, credentials.provider, credentials.rewrite_body,
      credentials.rewrite_websocket, credentials.allow_uninspected,
      static_cast<int>(credentials.signing), one.git_push.has_value(), join(one.entry->taints, " "),
      join(one.entry->tolerates, " "));
  for (const IpRange& range : one.allowed_ips) kind += range.text() + ' ';
  for (const Binary& binary : one.entry->binaries) kind += '\0' + binary.sha256 + binary.path;
  return kind;
}

// Whether its rules have no effect on a request whose path they do not fit.
bool is_plain(const Endpoint& endpoint) {
  const auto fit_by_path = [](const std::vector<Rule>& rules) {
    return std::ranges::all_of(rules,
                               [](const Rule& rule) { return rule.http && rule.why_dead.empty(); });
  };
  return (endpoint.protocol == Protocol::rest || !endpoint.is_inspected()) && !endpoint.git_push &&
         fit_by_path(endpoint.allow) && fit_by_path(endpoint.deny) && fit_by_path(endpoint.ask);
}

// What it adds to the endpoints of its kind and path that came before, which `seen` tells of.
std::set<std::string> stems_of(const Endpoint& endpoint, std::set<std::string>& seen) {
  if (endpoint.has_dead_path || (!endpoint.is_inspected() && !endpoint.deny.empty())) return {""};
  if (!is_plain(endpoint)) return {stem_of_rule(endpoint, nullptr)};
  std::set<std::string> stems;
  // Of those that rank equally, the first reads the request.
  if (seen.insert("").second) stems.insert(stem_of_rule(endpoint, nullptr));
  for (const Rule& rule : endpoint.allow) {
    const HttpRule& http = *rule.http;
    const auto text = fmt::format("{} {} {}", http.method, http.fits_upgrade,
                                  http.path ? http.path->pattern() : "");
    if (!http.query.empty() || !rule.arguments.empty() || seen.insert(text).second)
      stems.insert(stem_of_rule(endpoint, &rule));
  }
  for (const auto* rules : {&endpoint.deny, &endpoint.ask}) {
    for (const Rule& rule : *rules) stems.insert(stem_of_rule(endpoint, &rule));
  }
  return stems;
}

// `endpoints` are in the policy's order.
std::shared_ptr<const Policy> with_only(const Policy& policy, const Endpoints& endpoints) {
  PolicyParts parts{.middlewares = policy.middlewares(), .taints = policy.taints()};
  const Entry* last = nullptr;
  for (const Endpoint* endpoint : endpoints) {
    const Entry& entry = *endpoint->entry;
    if (std::exchange(last, &entry) != &entry) {
      parts.entries.push_back({.key = entry.key,
                               .binaries = entry.binaries,
                               .taints = entry.taints,
                               .tolerates = entry.tolerates});
    }
    parts.entries.back().endpoints.push_back(*endpoint);
  }
  // Under a ceiling it matters which taints a policy names.
  parts.entries.push_back({.tolerates = policy.named_taints()});
  return std::make_shared<const Policy>(std::move(parts));
}

}  // namespace

std::string stem_of(const Permit& permit) { return stem_of_rule(*permit.endpoint, permit.rule); }

std::string stem_of(const Channel& channel) {
  if (!channel.is_inspected()) return stem_of(channel.own());
  std::string longest;
  for (const Permit& permit : channel.permits) {
    if (permit.form == Permit::Form::uninspected) continue;
    if (std::string stem = stem_of(permit); stem.size() > longest.size()) longest = std::move(stem);
  }
  return longest;
}

Neighbourhood::Crowds Neighbourhood::index_of(Endpoints endpoints) {
  std::ranges::sort(endpoints, {}, [](const Endpoint* one) {
    return std::tuple(one->path.pattern(), std::string_view(one->entry->key), one);
  });
  struct Kind {
    std::size_t count = 0;
    std::string_view path;
    std::set<std::string> seen;  // At that path.
  };
  std::map<std::pair<std::uint16_t, std::string>, Kind> kinds;
  Crowds crowds;
  for (const Endpoint* endpoint : endpoints) {
    for (const std::uint16_t port : endpoint->ports) {
      Kind& kind = kinds[{port, kind_of(*endpoint)}];
      Crowd& crowd = crowds[port];
      // Two, since an endpoint that is alone reads every path.
      if (++kind.count <= 2) crowd.for_connections.push_back(endpoint);
      if (std::exchange(kind.path, endpoint->path.pattern()) != endpoint->path.pattern())
        kind.seen.clear();
      for (const std::string& stem : stems_of(*endpoint, kind.seen))
        crowd.by_stem.add({stem, ""}, endpoint);
    }
  }
  return crowds;
}

template <class FindAll>
Endpoints Neighbourhood::find(const Authority& place, const std::string& stem,
                              const FindAll& find_all) {
  auto known = crowded_.find(place.host);
  if (known == crowded_.end()) {
    Endpoints all = find_all();
    if (all.size() <= max_uncrowded) return all;
    known = crowded_.emplace(place.host, index_of(std::move(all))).first;
  }
  const Crowd& crowd = known->second[place.port];
  Endpoints found = crowd.for_connections;
  crowd.by_stem.collect({stem, ""}, found);
  std::ranges::sort(found, {}, [](const Endpoint* one) { return std::pair(one->entry, one); });
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

Endpoints Neighbourhood::around(const Authority& authority, const std::string& stem) {
  return find(authority, stem, [&] { return policy_->index().find(authority.host); });
}

Endpoints Neighbourhood::around(const Endpoint& endpoint, std::uint16_t port,
                                const std::string& stem) {
  return find({endpoint.host.empty() ? "**" : endpoint.host, port}, stem,
              [&] { return sharing_a_host(*policy_, endpoint); });
}

std::shared_ptr<const Policy> Neighbourhood::policy_for(std::string_view url) {
  const auto parsed = crowded_.empty() ? std::nullopt : Url::parse(url);
  const auto authority =
      parsed ? Authority::parse(parsed->authority, default_port(parsed->secure)) : std::nullopt;
  if (!authority) return policy_;
  const Endpoints near = around(*authority, stem_of_path(cut(parsed->target, '?').first));
  return crowded_.contains(authority->host) ? with_only(*policy_, near) : policy_;
}

}  // namespace postern::authority
