#include "advisor/authority/closure.hpp"

#include <algorithm>

namespace postern::authority {
namespace {

using Form = Permit::Form;

// One permit of a channel, for one port and method, among the endpoints of its policy.
class Layer {
 public:
  Layer(const Channel& channel, const Permit& permit, const Endpoints& near,
        std::string_view method, Globs& globs)
      : channel_(channel), permit_(permit), near_(near), method_(method), globs_(globs) {}

  // Takes from `paths` those on which `other`, which is sure to apply, stops the permit.
  void subtract(const Endpoint& other, TextSet& paths) const {
    const auto take_all = [&] { paths.none.push_back(globs_.of("**", Separator::slash)); };
    if (permit_.form == Form::uninspected) {
      const bool is_shut =
          other.is_opaque() && !other.deny.empty() && other.enforcement == Enforcement::enforce;
      if (other.is_inspected() || is_shut) take_all();
      return;
    }
    if (permit_.is_whole()) return;
    if (takes_over(other) || withholds(other)) paths.none.push_back(globs_.covered_by(other));
    for (const auto* rules : {&other.deny, &other.ask}) {
      for (const Rule& rule : *rules) {
        if (!stops(rule)) continue;
        const Pattern reach = globs_.denied_by(other);
        const auto path =
            rule.why_dead.empty() ? SidedRule{&rule, Side::deny}.path() : std::nullopt;
        if (other.has_dead_path && !path) {
          take_all();
        } else if (!path) {
          paths.none.push_back(reach);
        } else if (has_every_path(other) || is_empty({paths.all, {reach}}) ||
                   is_within(*path, reach)) {
          paths.none.push_back(*path);
        }
      }
    }
  }

  // Whether no endpoint could read a request so that the permit counts.
  bool is_idle() const {
    if (permit_.is_whole()) return false;
    const bool is_message = method_ == "WEBSOCKET_TEXT";
    const auto reads = [&](const Endpoint* other) {
      const bool is_websocket = other->protocol == Protocol::websocket;
      return other->is_inspected() && counts_for(permit_, other->protocol) &&
             (!permit_.is_http() || method_ == "GET" || is_websocket == is_message);
    };
    const auto allows_handshake = [](const Endpoint* other) {
      return std::ranges::any_of(
          other->allow, [](const Rule& one) { return one.http && fits_method(*one.http, "GET"); });
    };
    return std::ranges::none_of(near_, reads) ||
           (is_message && std::ranges::none_of(near_, allows_handshake));
  }

 private:
  bool stops(const Rule& denial) const {
    if (!denial.why_dead.empty()) return true;
    if (denial.http && method_ == "WEBSOCKET_TEXT" && denial.http->query.empty() &&
        fits_method(*denial.http, "GET"))
      return true;
    // The rule as far as this channel uses it.
    Rule used = permit_.rule != nullptr ? *permit_.rule : Rule{};
    if (denial.http) {
      if (!used.http) used = {.http = HttpRule{}};
      used.http->method = method_;
    } else if (used.graphql && used.graphql->type == OperationType::any && channel_.writes) {
      used.graphql->type = OperationType::mutation;
    } else if (permit_.form == Form::mcp_methods) {
      used.rpc.emplace();
    }
    return rule_within({&used, Side::allow}, {&denial, Side::deny});
  }

  // It reads the requests on its path, as a protocol for which the permit does not count.
  bool takes_over(const Endpoint& other) const {
    if (!other.is_inspected() || counts_for(permit_, other.protocol)) return false;
    const std::string_view path = other.path.pattern();
    const auto outranks = [&](const Endpoint* rival) {
      return rival->is_inspected() && counts_for(permit_, rival->protocol) &&
             rival->path.rank() >= other.path.rank() && rival->path.intersects(other.path);
    };
    return path.substr(0, path.size() - (path.ends_with("/**") ? 3 : 0)).find_first_of("*{") ==
               std::string_view::npos &&
           std::ranges::none_of(near_, outranks);
  }

  // Every GraphQL endpoint of a path must allow an operation.
  bool withholds(const Endpoint& other) const {
    if (permit_.rule == nullptr || !permit_.rule->graphql || other.protocol != Protocol::graphql ||
        permit_.endpoint->protocol != Protocol::graphql)
      return false;
    return std::ranges::none_of(other.allow, [&](const Rule& rule) {
      return rules_may_meet(permit_.sided(), {&rule, Side::allow}) &&
             (!channel_.writes || !rule.graphql || rule.graphql->type == OperationType::any ||
              rule.graphql->type == OperationType::mutation);
    });
  }

  const Channel& channel_;
  const Permit& permit_;
  const Endpoints& near_;
  std::string_view method_;
  Globs& globs_;
};

}  // namespace

bool counts_for(const Permit& permit, Protocol protocol) {
  if (permit.is_whole()) return true;
  if (permit.is_http()) return protocol == Protocol::rest || protocol == Protocol::websocket;
  return protocol == permit.endpoint->protocol ||
         (protocol == Protocol::mcp && permit.endpoint->protocol == Protocol::json_rpc);
}

bool is_closed(const Channel& channel, const Neighbours& neighbours, bool ignores_binaries,
               Globs& globs) {
  const auto is_closed_for = [&](std::uint16_t port, std::string_view method) {
    TextSet paths = channel.paths(globs);
    for (std::size_t index = 0; index < channel.permits.size(); ++index) {
      const Permit& permit = channel.permits[index];
      const Layer layer(channel, permit, neighbours[index], method, globs);
      if (layer.is_idle()) return true;
      for (const Endpoint* other : neighbours[index]) {
        const bool is_harmless = other->deny.empty() && other->ask.empty() && permit.is_http() &&
                                 other->protocol == Protocol::rest;
        if (is_harmless || !other->fits_port(port) || !host_within(*channel.place, *other))
          continue;
        if (ignores_binaries || binaries_within(*permit.endpoint->entry, *other->entry) ||
            binaries_within(*channel.own().endpoint->entry, *other->entry))
          layer.subtract(*other, paths);
      }
    }
    return is_empty(paths);
  };
  return std::ranges::all_of(channel.ports, [&](std::uint16_t port) {
    return std::ranges::all_of(channel.methods,
                               [&](const std::string& one) { return is_closed_for(port, one); });
  });
}

}  // namespace postern::authority
