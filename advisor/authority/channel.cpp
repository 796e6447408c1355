#include "advisor/authority/channel.hpp"

#include <algorithm>

#include "config/taints.hpp"
#include "policy/address_rule.hpp"
#include "policy/taint_set.hpp"

namespace postern::authority {
namespace {

using Form = Permit::Form;

// No taint is tolerated by one.
bool is_waiver(const Permit& permit) {
  return permit.form == Form::audited || permit.form == Form::learning;
}

bool is_read_method(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS";
}

bool may_be(const Permit& permit, bool writes) {
  if (permit.is_whole()) return true;
  if (permit.rule == nullptr || permit.rule->rpc) return writes;
  if (permit.rule->http) return true;  // Its method decides.
  const OperationType type = permit.rule->graphql->type;
  return type == OperationType::any || (type == OperationType::mutation) == writes;
}

std::vector<std::string> methods_of(const Channel& channel) {
  const auto is_websocket = [](const Permit& one) {
    return one.endpoint->protocol == Protocol::websocket && !one.endpoint->skip_tls;
  };
  const bool has_messages = std::ranges::any_of(channel.permits, is_websocket);
  std::vector<std::string> methods{"GET", "OPTIONS"};
  // The last stands for those that no rule names.
  if (channel.writes) methods = {"POST", "PUT", "PATCH", "DELETE", "MKCOL", "OTHER"};
  if (has_messages) methods = {channel.writes ? "WEBSOCKET_TEXT" : "GET"};
  if (!channel.is_plain_http()) methods = {has_messages ? "WEBSOCKET_TEXT" : "POST"};
  for (const Permit& permit : channel.permits) {
    if (!permit.is_http()) continue;
    const std::string& method = permit.rule->http->method;
    if (method != "*" && channel.is_plain_http() && is_read_method(method) != channel.writes &&
        std::ranges::count(methods, method) == 0)
      methods.push_back(method);
  }
  std::erase_if(methods, [&](const std::string& method) {
    return std::ranges::any_of(channel.permits, [&](const Permit& permit) {
      return permit.is_http() && !fits_method(*permit.rule->http, method);
    });
  });
  return methods;
}

bool can_be_dialled(const Endpoint& endpoint, std::uint16_t port, const Settings& settings) {
  const Endpoint* const one = &endpoint;
  return std::ranges::any_of(settings.upstream.hosts,
                             [&](const auto& pin) { return endpoint.fits_host(pin.first); }) ||
         !AddressRule::of({&one, 1}).check_unresolved({endpoint.host, port});
}

bool is_usable(const Endpoint& endpoint, const Snapshot& snapshot) {
  return !endpoint.entry->binaries.empty() || snapshot.settings.identity == IdentityMode::off;
}

// With one more permit, if they may have a request in common.
std::optional<Channel> narrowed(Channel channel, const Permit& permit, Globs& globs) {
  const Endpoint& endpoint = *permit.endpoint;
  if (channel.permits.size() == 1 && channel.own().form == Form::learning)
    channel.ports = endpoint.ports;
  std::erase_if(channel.ports, [&](std::uint16_t port) { return !endpoint.fits_port(port); });
  const auto is_apart = [&](const Permit& other) {
    return permit.rule != nullptr && other.rule != nullptr &&
           !rules_may_meet(permit.sided(), other.sided());
  };
  if (channel.ports.empty() || std::ranges::any_of(channel.permits, is_apart)) return std::nullopt;
  if (has_exact_host(endpoint) || host_within(endpoint, *channel.place)) channel.place = &endpoint;
  channel.permits.push_back(permit);
  return is_empty(channel.paths(globs)) ? std::nullopt : std::optional(std::move(channel));
}

bool names(const Policy& policy, const std::string& taint) {
  return std::ranges::binary_search(policy.named_taints(), taint);
}

std::vector<Channel> under(const Policy& ceiling, const std::vector<Channel>& channels,
                           const Snapshot& snapshot, const Policy& own, Globs& globs) {
  std::vector<Channel> left;
  for (const Channel& channel : channels) {
    for (const Endpoint* endpoint : sharing_a_host(ceiling, *channel.place)) {
      if (!is_usable(*endpoint, snapshot) ||
          (channel.own().endpoint->is_opaque() && endpoint->is_inspected()))
        continue;
      for (const Permit& permit : permits_of(*endpoint)) {
        // A ceiling is always enforced.
        auto both = permit.form == Form::audited ? std::nullopt : narrowed(channel, permit, globs);
        if (!both) continue;
        // A policy that never names a ceiling's taint can still read the place that gives it.
        for (const std::string& taint : endpoint->entry->taints) {
          if (!is_waiver(channel.own()) && !names(own, taint))
            both->tolerates = united(both->tolerates, {taint});
        }
        keep_tolerated(both->tolerates, ceiling, *endpoint->entry);
        left.push_back(std::move(*both));
      }
    }
  }
  return left;
}

}  // namespace

std::string Permit::summary() const {
  const std::string path =
      has_every_path(*endpoint) ? "" : " at " + std::string(endpoint->path.pattern());
  switch (form) {
    case Form::rule: return rule->summary + (is_http() && rule->http->path ? "" : path);
    case Form::uninspected: return "any bytes";
    case Form::audited:
    case Form::learning: return "any request" + path;
    case Form::mcp_methods: return "every MCP method" + path;
    case Form::mcp_session: return "replies to the MCP server" + path;
  }
  __builtin_unreachable();
}

void Permit::restrict(TextSet& paths, Globs& globs) const {
  if (form == Form::uninspected) return;
  if (!has_every_path(*endpoint)) paths.all.insert(paths.all.begin(), globs.covered_by(*endpoint));
  if (const auto path = sided().path()) paths.all.insert(paths.all.begin(), *path);
}

std::vector<Permit> permits_of(const Endpoint& endpoint) {
  std::vector<Permit> permits;
  if (!endpoint.is_inspected()) permits.push_back({Form::uninspected, &endpoint});
  if (endpoint.is_opaque()) return permits;
  if (endpoint.is_inspected() && endpoint.enforcement == Enforcement::audit)
    permits.push_back({Form::audited, &endpoint});
  for (const Rule& rule : endpoint.allow) {
    if (rule.http || rule.graphql || rule.rpc) permits.push_back({Form::rule, &endpoint, &rule});
  }
  if (endpoint.protocol != Protocol::mcp) return permits;
  if (endpoint.mcp.allow_all_methods) permits.push_back({Form::mcp_methods, &endpoint});
  permits.push_back({Form::mcp_session, &endpoint});
  return permits;
}

Permit learning_permit() {
  static const Policy everything(PolicyParts{
      .entries = {{.key = "learn",
                   .endpoints = {{.ports = {default_port(true)}, .protocol = Protocol::rest}},
                   .binaries = {{"/**", *Glob::compile("/**", Separator::slash)}}}}});
  return {Form::learning, &everything.entries().front().endpoints.front()};
}

TextSet Channel::paths(Globs& globs) const {
  TextSet set = all_paths();
  for (const Permit& permit : permits) permit.restrict(set, globs);
  return set;
}

bool Channel::is_plain_http() const {
  return std::ranges::all_of(permits,
                             [](const Permit& one) { return one.is_whole() || one.is_http(); });
}

bool Channel::is_inspected() const {
  return std::ranges::any_of(permits,
                             [](const Permit& one) { return one.form != Form::uninspected; });
}

std::vector<Channel> channels_of(const Permit& permit, const Snapshot& snapshot,
                                 const Workload& workload, Globs& globs) {
  const Endpoint& endpoint = *permit.endpoint;
  if (!is_usable(endpoint, snapshot)) return {};
  std::vector<Channel> candidates{
      {.permits = {permit}, .place = &endpoint, .ports = endpoint.ports}};
  if (!is_waiver(permit)) candidates.front().tolerates = endpoint.entry->tolerates;
  for (const auto& ceiling : workload.ceilings)
    candidates = under(*ceiling, candidates, snapshot, *workload.policy, globs);

  std::vector<Channel> channels;
  for (Channel& channel : candidates) {
    std::erase_if(channel.ports, [&](std::uint16_t port) {
      return !can_be_dialled(*channel.place, port, snapshot.settings);
    });
    if (channel.ports.empty() ||
        !std::ranges::includes(channel.tolerates, starting_taints(workload)))
      continue;
    for (const bool writes : {true, false}) {
      channel.writes = writes;
      channel.methods = methods_of(channel);
      const auto fits = [&](const Permit& one) { return may_be(one, writes); };
      if (!channel.methods.empty() && std::ranges::all_of(channel.permits, fits))
        channels.push_back(channel);
    }
  }
  return channels;
}

void keep_tolerated(TaintSet& taints, const Policy& ceiling, const Entry& entry) {
  std::erase_if(taints, [&](const std::string& taint) {
    return !std::ranges::binary_search(entry.tolerates, taint) && names(ceiling, taint);
  });
}

TaintSet united(TaintSet a, const TaintSet& b) {
  add_to(a, b);
  return a;
}

}  // namespace postern::authority
