#include "advisor/authority/since.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "advisor/authority/closure.hpp"
#include "policy/address_rule.hpp"
#include "policy/overlap.hpp"
#include "policy/path_spelling.hpp"

namespace postern::authority {
namespace {

using Form = Permit::Form;
using std::ranges::all_of;
using std::ranges::any_of;
using std::ranges::none_of;

bool keeps_stage(const Policy& newer, const Middleware& stage) {
  return std::ranges::count(newer.middlewares(), stage.fingerprint, &Middleware::fingerprint) > 0;
}

bool persisted_within(const GraphqlOptions& a, const GraphqlOptions& b) {
  return !a.allow_registered || all_of(a.registry, [&](const auto& item) {
    const auto found = b.registry.find(item.first);
    return b.allow_registered && found != b.registry.end() &&
           std::tie(item.second.type, item.second.name, item.second.fields) ==
               std::tie(found->second.type, found->second.name, found->second.fields);
  });
}

// Whether `a`, once selected, takes no request that `b` would have refused before any rule.
bool reads_within(const Endpoint& a, const Endpoint& b) {
  const CredentialOptions& x = a.credentials;
  const CredentialOptions& y = b.credentials;
  const auto is_listed = [&](const auto& one) {
    return std::ranges::count(b.mcp.versions, one) > 0;
  };
  return a.protocol == b.protocol && a.allow_encoded_slash <= b.allow_encoded_slash &&
         a.max_body_bytes <= b.max_body_bytes &&
         a.mcp.strict_tool_names >= b.mcp.strict_tool_names && all_of(a.mcp.versions, is_listed) &&
         a.graphql.over_websocket == b.graphql.over_websocket &&
         a.graphql.rules_per_field <= b.graphql.rules_per_field &&
         persisted_within(a.graphql, b.graphql) &&
         (x.provider.empty() || x.provider == y.provider) && x.signing == y.signing &&
         x.rewrite_body == y.rewrite_body && x.rewrite_websocket == y.rewrite_websocket &&
         x.allow_uninspected <= y.allow_uninspected;
}

bool push_within(const std::optional<GitPush>& a, const GitPush& b) {
  return a && a->allow_delete <= b.allow_delete && a->own_branches >= b.own_branches &&
         matcher_within(a->refs, b.refs, Separator::slash) &&
         matcher_within(a->options, b.options, Separator::none);
}

// What a name resolves to is not known here, so only the rules are compared. `was_named` says that
// the older policy had the host of `a` as an exact name, which may lead to a private address.
bool addresses_within(const Endpoint& a, const Endpoint& b, bool was_named) {
  const bool only_lists_count = !b.allowed_ips.empty() && !is_host_alias(a.host);
  const AddressRule older{b.allowed_ips, was_named || only_lists_count};
  if (IpAddress::parse(a.host)) return !older.check_unresolved({a.host, default_port(true)});
  return older.covers({a.allowed_ips, has_exact_host(a)});
}

// Whether it is sure to be a candidate for reading each request that it covers.
bool selects_what_it_covers(const Endpoint& endpoint) {
  std::string_view path = endpoint.path.pattern();
  if (!endpoint.is_inspected() || has_every_path(endpoint)) return endpoint.is_inspected();
  if (path.ends_with("/**"))
    return path.substr(0, path.size() - 3).find_first_of("*?[{\\") == std::string_view::npos;
  return path.find('{') == std::string_view::npos && path.find("**") == std::string_view::npos;
}

bool same_path(const Endpoint& a, const Endpoint& b) {
  return a.path.pattern() == b.path.pattern();
}

bool has_own_mcp_path(const Endpoint& endpoint) {
  const std::string_view path = endpoint.path.pattern();
  return !path.empty() && path.find("**") == std::string_view::npos;
}

// One permit on one port, among the endpoints of both policies that may apply with it.
class Comparison {
 public:
  Comparison(const Permit& permit, std::uint16_t port, Endpoints older, Endpoints newer,
             bool ignores_binaries, Globs& globs)
      : permit_(permit),
        own_(*permit.endpoint),
        port_(port),
        older_(std::move(older)),
        newer_(std::move(newer)),
        ignores_binaries_(ignores_binaries),
        globs_(globs) {
    for (Endpoints* list : {&older_, &newer_}) {
      std::erase_if(*list, [&](const Endpoint* one) {
        return !one->fits_port(port) || (one->entry->binaries.empty() && !ignores_binaries);
      });
    }
    permit.restrict(paths_, globs);
  }

  bool is_old(const TaintSet& older_taints, bool redirects) const {
    if (!all_of(older_, [&](const Endpoint* one) { return keeps_marks(*one); })) return false;
    if (is_control_plane_port(port_) && !keeps_shape()) return false;
    const bool was_named = any_of(older_, [&](const Endpoint* one) {
      return has_exact_host(*one) && applies_wherever(own_, port_, *one, ignores_binaries_);
    });
    Endpoints candidates;
    for (const Endpoint* before : older_) {
      const TaintSet& tolerated = before->entry->tolerates;
      if (std::ranges::includes(tolerated, own_.entry->tolerates) &&
          std::ranges::includes(tolerated, older_taints) &&
          addresses_within(own_, *before, was_named) && (!redirects || before->follow_redirects) &&
          applies_wherever(own_, port_, *before, ignores_binaries_))
        candidates.push_back(before);
    }
    if (any_of(candidates, [&](const Endpoint* one) { return was_wide_open(*one); })) return true;
    if (permit_.form == Form::uninspected) return false;
    if (permit_.form == Form::audited)
      return any_of(candidates, [&](const Endpoint* one) { return was_audited(*one); });
    return (was_plain_http(candidates) ||
            (was_allowed(candidates) && keeps_selection(candidates))) &&
           all_of(older_, [&](const Endpoint* one) { return keeps_limits(*one, candidates); });
  }

 private:
  // Whether one of `others` that passes `test` applies wherever both `one` and the permit do.
  template <class Test>
  bool has_peer(const Endpoint& one, const Endpoints& others, const Test& test) const {
    return any_of(others, [&](const Endpoint* peer) {
      return test(*peer) && (host_within(one, *peer) || host_within(own_, *peer)) &&
             (ignores_binaries_ || binaries_within(*one.entry, *peer->entry) ||
              binaries_within(*own_.entry, *peer->entry));
    });
  }

  // Whether the permit may be for a path that the pattern has, in some spelling.
  bool may_meet(const Pattern& folded) const {
    if (any_of(newer_, &Endpoint::allow_encoded_slash)) return true;
    return all_of(paths_.all, [&](const Pattern& mine) {
      // The one that every canonical path fits is no path pattern, and cannot be folded as one.
      return mine.separator != Separator::slash ||
             share_a_path(fold_case(mine.any.front()), folded.any.front());
    });
  }

  bool may_touch(const Endpoint& other) const {
    if (other.has_dead_path || may_meet(globs_.denied_by(other))) return true;
    // To select, `*` crosses slashes.
    const std::string_view path = other.path.pattern();
    const std::size_t wild = path.find_first_of("*?[{\\");
    if (wild == std::string_view::npos) return false;
    return may_meet(globs_.of(fold_case(path.substr(0, wild)) + "*", Separator::none));
  }

  bool reaches_as_far(const Endpoint& before, const Endpoint& now) const {
    if (before.has_dead_path) return now.has_dead_path || has_every_path(now);
    return has_every_path(now) || same_path(before, now) ||
           is_within(globs_.denied_by(before), globs_.denied_by(now)) ||
           is_empty({paths_.all, {globs_.denied_by(now)}});
  }

  // Its taints, and its binding of a credential, which may be an exclusive one.
  bool keeps_marks(const Endpoint& before) const {
    const std::string& provider = before.credentials.provider;
    const auto binds = [&](const Endpoint& now) { return now.credentials.provider == provider; };
    if (!provider.empty() && !has_peer(before, newer_, binds)) return false;
    return all_of(before.entry->taints, [&](const std::string& taint) {
      return !may_touch(before) || has_peer(before, newer_, [&](const Endpoint& now) {
        return std::ranges::count(now.entry->taints, taint) > 0 && reaches_as_far(before, now);
      });
    });
  }

  // Under a taint, an endpoint that is not inspected keeps only its `path`.
  bool was_open_under_taints(const Endpoint& before) const {
    return has_every_path(before) ||
           (!own_.allow_encoded_slash &&
            is_within(globs_.covered_by(own_), globs_.covered_by(before)));
  }

  bool was_wide_open(const Endpoint& before) const {
    if (before.is_inspected() || (own_.is_opaque() && !before.is_opaque())) return false;
    if (!before.is_opaque() && own_.credentials.provider != before.credentials.provider)
      return false;
    if (own_.credentials.allow_uninspected && !before.credentials.allow_uninspected) return false;
    if (!own_.entry->tolerates.empty() && !was_open_under_taints(before)) return false;
    const auto closes = [](const Endpoint& one) {
      return one.is_inspected() ||
             (one.is_opaque() && !one.deny.empty() && one.enforcement == Enforcement::enforce);
    };
    return all_of(older_, [&](const Endpoint* one) {
      return !closes(*one) || (permit_.form == Form::uninspected && has_peer(*one, newer_, closes));
    });
  }

  static bool reads_alike(const Endpoint& now, const Endpoint& before) {
    return now.is_inspected() == before.is_inspected() && same_path(now, before) &&
           reads_within(now, before) && now.enforcement <= before.enforcement;
  }

  bool was_there(const Endpoint& now) const {
    return has_peer(now, older_, [&](const Endpoint& before) { return reads_alike(now, before); });
  }

  bool is_still_there(const Endpoint& before) const {
    return has_peer(before, newer_, [&](const Endpoint& now) { return reads_alike(now, before); });
  }

  // Whether each request is read by the same endpoint as before.
  bool keeps_shape() const {
    return older_.size() == newer_.size() &&
           all_of(older_, [&](const Endpoint* one) { return is_still_there(*one); }) &&
           all_of(newer_, [&](const Endpoint* one) { return was_there(*one); });
  }

  bool was_audited(const Endpoint& before) const {
    const auto audits = [&](const Endpoint* one) {
      return one->is_inspected() && one->enforcement == Enforcement::audit &&
             reads_within(own_, *one);
    };
    if (!audits(&before)) return false;
    if (has_every_path(before) && all_of(older_, audits)) return true;
    const auto keeps_denials = [&](const Endpoint* one) {
      return one->enforcement == Enforcement::audit || keeps_rules(*one);
    };
    return same_path(own_, before) && keeps_shape() && all_of(older_, keeps_denials);
  }

  // Whether the permit is for operations or calls that used to pass unread, as any REST request
  // did.
  bool was_plain_http(const Endpoints& candidates) const {
    if (permit_.is_http() || own_.protocol == Protocol::websocket) return false;
    const bool takes_encoded_slash = any_of(newer_, &Endpoint::allow_encoded_slash);
    const auto is_rest = [&](const Endpoint* one) {
      return one->protocol == Protocol::rest && takes_encoded_slash <= one->allow_encoded_slash &&
             one->credentials.provider == own_.credentials.provider;
    };
    const auto takes_all = [](const Rule& rule) {
      return rule.http && rule.http->method == "*" && rule.http->query.empty() &&
             (!rule.http->path || rule.http->path->pattern() == "/**");
    };
    return all_of(older_, is_rest) && any_of(candidates, [&](const Endpoint* one) {
             return has_every_path(*one) && any_of(one->allow, takes_all);
           });
  }

  // Whether the older endpoints' allow rules, taken together, have all of the permit's requests.
  bool was_allowed(const Endpoints& candidates) const {
    TextSet left = paths_;
    const std::size_t given = left.none.size();
    for (const Endpoint* before : candidates) {
      if (before->is_opaque()) continue;
      const Pattern covered = globs_.covered_by(*before);
      for (const Permit& older : permits_of(*before)) {
        if (!is_within_permit(older)) continue;
        const auto path = older.sided().path();
        const auto mine = permit_.sided().path();
        const bool is_covered = has_every_path(*before) || same_path(own_, *before);
        if (is_covered && (!path || (mine && is_within(*mine, *path)))) return true;
        if (!path) {
          left.none.push_back(covered);
        } else if (is_covered || is_within(*path, covered) || is_empty({paths_.all, {covered}})) {
          left.none.push_back(*path);
        }
      }
    }
    return left.none.size() > given && is_empty(left);
  }

  bool is_within_permit(const Permit& older) const {
    const Endpoint& before = *older.endpoint;
    if (older.is_whole() || (!permit_.is_http() && own_.protocol != before.protocol)) return false;
    if (permit_.form == Form::mcp_session)
      return older.form == permit_.form && has_own_mcp_path(own_) <= has_own_mcp_path(before);
    if (older.form == Form::mcp_session) return false;
    if (own_.protocol == Protocol::mcp && !keeps_mcp_lists(older)) return false;
    if (older.form == Form::mcp_methods) return true;
    const Rule every_method{.rpc = RpcRule{}};
    const Rule* rule = permit_.rule != nullptr ? permit_.rule : &every_method;
    if (rule->http && older.is_http() && rule->http->fits_upgrade &&
        !older.rule->http->fits_upgrade &&
        any_of(newer_, [](const Endpoint* one) { return one->protocol == Protocol::websocket; }))
      return false;
    return rule_within({rule, Side::allow}, older.sided());
  }

  // A rule that lists tools or resources takes its method out of what is allowed wholesale.
  bool keeps_mcp_lists(const Permit& older) const {
    return all_of(older.endpoint->allow, [&](const Rule& list) {
      if (!is_specific(list) || &list == older.rule) return true;
      if (older.form != Form::mcp_methods && (is_specific(*older.rule) || !list.rpc->uri))
        return true;
      const Rule method{.rpc = RpcRule{.method = list.rpc->method}};
      if (permit_.rule != nullptr && !rules_may_meet(permit_.sided(), {&method, Side::allow}))
        return true;
      if (permit_.rule != nullptr && (is_specific(*permit_.rule) || older.rule == nullptr))
        return false;
      return any_of(own_.allow, [&](const Rule& now) {
        const Rule same{.rpc = RpcRule{.method = now.rpc->method}};
        return is_specific(now) && rule_within({&method, Side::allow}, {&same, Side::allow});
      });
    });
  }

  // Whether the endpoint that read the permit's requests took all that their reader now takes.
  bool keeps_selection(const Endpoints& candidates) const {
    const bool had_reader = any_of(candidates, [&](const Endpoint* one) {
      return selects_what_it_covers(*one) && (has_every_path(*one) || same_path(own_, *one) ||
                                              is_empty({paths_.all, {globs_.covered_by(*one)}}));
    });
    if (!had_reader || !selects_what_it_covers(own_)) {
      // Under TLS a sole inspected endpoint reads every request.
      const bool was_alone = older_.size() == 1 && older_.front()->is_inspected();
      if (!had_reader && !(was_alone && newer_.size() == 1 && same_path(own_, *older_.front())))
        return keeps_shape();
    }
    for (const Endpoint* now : newer_) {
      if (!now->is_inspected() || !counts_for(permit_, now->protocol)) continue;
      for (const Endpoint* before : older_) {
        if (!before->is_inspected() || reads_within(*now, *before) || !may_touch(*before)) continue;
        if (selects_what_it_covers(own_) && !may_touch(*now)) continue;
        if (before->path.rank() >= now->path.rank() && !is_still_there(*before)) return false;
        if (before->path.rank() <= now->path.rank() && !was_there(*now)) return false;
      }
    }
    return true;
  }

  bool keeps_limits(const Endpoint& before, const Endpoints& candidates) const {
    const bool is_conjunct = permit_.rule != nullptr && permit_.rule->graphql &&
                             before.protocol == own_.protocol &&
                             (own_.protocol == Protocol::graphql || before.graphql.over_websocket);
    if (before.deny.empty() && before.ask.empty() && !before.git_push && !is_conjunct) return true;
    return !may_touch(before) || (keeps_rules(before) && keeps_push(before, candidates) &&
                                  (!is_conjunct || keeps_graphql(before)));
  }

  bool keeps_rules(const Endpoint& before) const {
    return all_of(before.deny, [&](const Rule& rule) { return keeps_rule(before, rule, false); }) &&
           all_of(before.ask, [&](const Rule& rule) { return keeps_rule(before, rule, true); });
  }

  bool keeps_rule(const Endpoint& before, const Rule& rule, bool asks) const {
    const SidedRule denial{&rule, Side::deny};
    const auto path = rule.why_dead.empty() ? denial.path() : std::nullopt;
    const auto takes_in = [&](const Rule& other) {
      const SidedRule now{&other, Side::deny};
      const auto reach = other.why_dead.empty() ? now.path() : std::nullopt;
      return rule_within(denial, now) &&
             (!reach || (path && is_within(*path, *reach)) || is_empty({paths_.all, {*reach}}));
    };
    const auto keeps = [&](const Endpoint& now) {
      return (rule.http || now.protocol == before.protocol) &&
             (any_of(now.deny, takes_in) || (asks && any_of(now.ask, takes_in))) &&
             reaches_as_far(before, now);
    };
    const bool is_apart = permit_.rule != nullptr && !rules_may_meet(permit_.sided(), denial);
    return is_apart || has_peer(before, newer_, keeps) || (path && !may_meet(*path));
  }

  static bool rules_within(const std::vector<Rule>& inner, const std::vector<Rule>& outer) {
    return all_of(inner, [&](const Rule& one) {
      return any_of(outer, [&](const Rule& other) {
        const SidedRule a{&one, Side::allow};
        const SidedRule b{&other, Side::allow};
        const auto path = a.path();
        const auto wider = b.path();
        return rule_within(a, b) && (!wider || (path && is_within(*path, *wider)));
      });
    });
  }

  // Each GraphQL endpoint of a path had to allow an operation by its own rules.
  bool keeps_graphql(const Endpoint& before) const {
    if (reads_within(own_, before) && rules_within({*permit_.rule}, before.allow)) return true;
    return has_peer(before, newer_, [&](const Endpoint& now) {
      return reads_within(now, before) && (has_every_path(now) || same_path(now, before)) &&
             rules_within(now.allow, before.allow);
    });
  }

  // The limits that hold are those of the endpoints that allow a push, or else those of all.
  bool keeps_push(const Endpoint& before, const Endpoints& candidates) const {
    if (!before.git_push || push_within(own_.git_push, *before.git_push) ||
        !may_meet(globs_.of("*/git-receive-pack", Separator::none)))
      return true;
    const auto keeps = [&](const Endpoint& now) {
      return push_within(now.git_push, *before.git_push) && same_path(before, now) &&
             (!own_.git_push || rules_within(before.allow, now.allow));
    };
    const auto had_own_limits = [&](const Endpoint* one) {
      return one->git_push && push_within(own_.git_push, *one->git_push) && was_allowed({one});
    };
    return has_peer(before, newer_, keeps) &&
           (!own_.git_push || any_of(candidates, had_own_limits));
  }

  const Permit& permit_;
  const Endpoint& own_;
  std::uint16_t port_;
  Endpoints older_;
  Endpoints newer_;
  bool ignores_binaries_;
  Globs& globs_;
  TextSet paths_ = all_paths();
};

void add_changed(const Policy& policy, const Policy& other, std::set<const Entry*>& changed) {
  std::map<std::string_view, std::size_t> fingerprints;
  for (const Entry& entry : other.entries()) fingerprints[entry.key] = entry.fingerprint;
  for (const Entry& entry : policy.entries()) {
    const auto found = fingerprints.find(entry.key);
    if (found == fingerprints.end() || found->second != entry.fingerprint) changed.insert(&entry);
  }
}

}  // namespace

Since::Since(Neighbourhood& older, Neighbourhood& newer, bool ignores_binaries, Globs& globs)
    : older_(older),
      newer_(newer),
      ignores_binaries_(ignores_binaries),
      globs_(globs),
      keeps_first_taints_(std::ranges::includes(newer.policy().taints(), older.policy().taints())) {
  add_changed(older.policy(), newer.policy(), changed_);
  add_changed(newer.policy(), older.policy(), changed_);
  for (const Entry* entry : changed_) {
    for (const Endpoint& endpoint : entry->endpoints) changed_endpoints_.push_back(&endpoint);
  }
}

bool Since::has_lost_a_stage(const Endpoint& endpoint) const {
  return any_of(older_.policy().middlewares(), [&](const Middleware& stage) {
    return !keeps_stage(newer_.policy(), stage) && may_select(stage, endpoint);
  });
}

bool Since::replaces_a_tunnel(const Permit& permit, std::uint16_t port) const {
  return !permit.endpoint->is_opaque() &&
         any_of(older_.around(*permit.endpoint, port, stem_of(permit)),
                [&](const Endpoint* one) { return one->fits_port(port) && one->is_opaque(); });
}

bool Since::newly_names_its_host(const Endpoint& endpoint, std::uint16_t port) const {
  if (!has_exact_host(endpoint) || !endpoint.allowed_ips.empty()) return false;
  Endpoints before = older_.around(endpoint, port, stem_of(Permit{.endpoint = &endpoint}));
  std::erase_if(before, [&](const Endpoint* one) { return !one->fits_port(port); });
  return !before.empty() && none_of(before, [](const auto* one) { return has_exact_host(*one); });
}

bool Since::is_new(const Permit& permit, std::uint16_t port, bool redirects) const {
  const Endpoint& endpoint = *permit.endpoint;
  const TaintSet& first_taints = older_.policy().taints();
  // A workload that is tainted from its start has no waiver and no redirect.
  const bool is_lifted = redirects || permit.form == Form::audited || permit.form == Form::learning;
  if (is_lifted && !first_taints.empty()) return true;
  if (permit.form == Form::learning) return false;
  if (has_lost_a_stage(endpoint)) return true;
  const auto is_near = [&](const Endpoint* other) {
    return other->fits_port(port) && hosts_may_meet(endpoint, *other);
  };
  // To find the hosts under a wildcard takes a look at each endpoint.
  if (keeps_first_taints_ && !has_exact_host(endpoint) && none_of(changed_endpoints_, is_near))
    return false;
  const std::string stem = stem_of(permit);
  Endpoints before = older_.around(endpoint, port, stem);
  Endpoints now = newer_.around(endpoint, port, stem);
  const auto is_changed = [&](const Endpoint* one) {
    return one->fits_port(port) && changed_.contains(one->entry);
  };
  if (keeps_first_taints_ && none_of(before, is_changed) && none_of(now, is_changed)) return false;
  if (std::ranges::count(now, &endpoint) == 0) now.push_back(&endpoint);
  return !Comparison(permit, port, std::move(before), std::move(now), ignores_binaries_, globs_)
              .is_old(first_taints, redirects);
}

}  // namespace postern::authority
