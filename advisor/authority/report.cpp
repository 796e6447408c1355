#include "advisor/authority/report.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "advisor/authority/closure.hpp"
#include "advisor/authority/configured.hpp"
#include "advisor/authority/neighbourhood.hpp"
#include "advisor/authority/recipient.hpp"
#include "advisor/authority/since.hpp"
#include "advisor/authority/witness.hpp"
#include "config/credential.hpp"
#include "config/inference.hpp"
#include "config/taints.hpp"
#include "filters/credentials/binding.hpp"
#include "policy/taint_set.hpp"

namespace postern::authority {
namespace {

using Form = Permit::Form;

// Past this many tries a way stays undecided, so that the work stays linear.
constexpr int max_searches = 32;

template <class T>
void add_once(std::vector<T>& items, T item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(std::move(item));
}

// A snapshot whose only workload has another policy.
std::shared_ptr<const Snapshot> with_policy(const Snapshot& snapshot, const Workload& workload,
                                            std::shared_ptr<const Policy> policy) {
  auto copy = std::make_shared<Snapshot>(snapshot);
  copy->workloads = {workload};
  copy->workloads.front().policy = std::move(policy);
  return copy;
}

class Analysis {
 public:
  Analysis(const std::shared_ptr<const Snapshot>& snapshot, const Workload& workload,
           const std::shared_ptr<const Policy>& older)
      : snapshot_(snapshot),
        workload_(workload),
        ignores_binaries_(snapshot->settings.identity == IdentityMode::off),
        recipients_(*snapshot, workload),
        own_(workload.policy),
        ceilings_(workload.ceilings.begin(), workload.ceilings.end()),
        trial_(workload) {
    if (older) since_.emplace(older_.emplace(older), own_, ignores_binaries_, globs_);
  }

  Report run() {
    report_ = {.workload = workload_.name,
               .starts_with = starting_taints(workload_),
               .readable = local_sources(snapshot_->settings, workload_)};
    report_.taints = report_.starts_with;
    if (workload_.learn) add(learning_permit());
    for (const Entry& entry : workload_.policy->entries()) {
      for (const Endpoint& endpoint : entry.endpoints) {
        for (const Permit& permit : permits_of(endpoint)) add(permit);
      }
    }
    for (Way& way : configured_ways(snapshot_, workload_)) {
      if (!since_ || is_newly_open(way)) report_.ways.push_back(std::move(way));
    }
    for (Way& way : report_.ways) way.fix = fix_for(way.cause);
    sort_ways();
    add_notes();
    return std::move(report_);
  }

 private:
  struct Progress {
    std::size_t index = 0;  // In the report's ways.
    int searches = 0;
    bool is_settled = false;  // No better witness is wanted.
    std::set<std::string> rules;
  };

  // The configuration is the same, so only a taint or a redaction that is gone can open its ways.
  bool is_newly_open(const Way& way) const {
    if (!tolerates(way.taints, older_->policy().taints())) return true;
    return (way.cause == Cause::model_route || way.cause == Cause::provider_tools) &&
           std::ranges::any_of(snapshot_->settings.inference->entry().endpoints,
                               [&](const Endpoint& one) { return since_->has_lost_a_stage(one); });
  }

  // A policy that no longer names a ceiling's taint tolerates it where the ceiling gives it.
  bool tolerates_more(const Channel& channel) const {
    const TaintSet lent = without(channel.tolerates, channel.own().endpoint->entry->tolerates);
    return !common_to(lent, older_->policy().named_taints()).empty();
  }

  // Whether a ceiling or a credential may let only requests through, and no tunnel.
  bool may_bar_tunnels(const Channel& channel) const {
    const auto inspects = [](const Permit& one) { return one.endpoint->is_inspected(); };
    const auto is_near = [&](const Endpoint& place) {
      return place.fits_port(channel.ports.front()) && hosts_may_meet(place, *channel.place);
    };
    return std::any_of(channel.permits.begin() + 1, channel.permits.end(), inspects) ||
           std::ranges::any_of(workload_.credentials, [&](const auto& grant) {
             return std::ranges::any_of(grant.second->bindings, is_near, &Binding::place);
           });
  }

  bool has_opened(const Channel& channel) const {
    const std::uint16_t port = channel.ports.front();
    return since_->is_new(channel.own(), port, false) || tolerates_more(channel) ||
           (may_bar_tunnels(channel) && since_->replaces_a_tunnel(channel.own(), port));
  }

  void add(const Permit& permit) {
    for (Channel& channel : channels_of(permit, *snapshot_, workload_, globs_)) {
      // Where everything passes, the writes say it all.
      if (!channel.writes && std::ranges::all_of(channel.permits, &Permit::is_whole)) continue;
      for (const std::uint16_t port : std::vector(channel.ports)) {
        channel.ports = {port};
        const bool is_new = !since_ || has_opened(channel);
        const bool redirects = report_.starts_with.empty() && follows_redirects(channel) &&
                               (is_new || since_->is_new(permit, port, true));
        if (!is_new && !redirects) continue;
        const Neighbours near = neighbours_of(channel);
        if (is_closed(channel, near, ignores_binaries_, globs_) ||
            is_kept_for_a_credential(channel, near.front()))
          continue;
        names_a_host_ |= since_ && since_->newly_names_its_host(*permit.endpoint, port);
        const auto credentials = recipients_.credentials_for(channel, near.front(), globs_);
        const auto [kind, cause] = recipients_.classify(channel, near.front());
        if (is_new) add_to_way(kind, cause, channel, near, credentials);
        if (redirects) add_to_way(Kind::anyone, Cause::redirects, downloads_of(channel), near, {});
        add_readable(channel, near, credentials);
      }
    }
  }

  // No tunnel goes to a host that a credential is bound to, unless an endpoint allows that.
  bool is_kept_for_a_credential(const Channel& channel, const Endpoints& near) const {
    const Endpoint* own = channel.own().endpoint;
    const auto allows = [](const Endpoint* one) { return one->credentials.allow_uninspected; };
    return own->is_opaque() && has_exact_host(*channel.place) &&
           std::ranges::none_of(near, allows) &&
           check_uninspected(workload_, {.authority = {channel.place->host, channel.ports.front()},
                                         .endpoints = {own}});
  }

  static bool follows_redirects(const Channel& channel) {
    const Permit& own = channel.own();
    if (!own.endpoint->follow_redirects || own.form == Form::audited) return false;
    const bool takes_all = std::ranges::all_of(channel.permits, &Permit::is_whole);
    return takes_all || (!channel.writes && channel.methods.front() != "OPTIONS");
  }

  static Channel downloads_of(Channel channel) {
    if (channel.writes) channel.methods = {"GET"};
    channel.writes = false;
    channel.tolerates.clear();  // A tainted workload is granted no redirect.
    return channel;
  }

  Neighbours neighbours_of(const Channel& channel) {
    const Authority place{example_host(channel, {}, globs_).value_or(""), channel.ports.front()};
    const std::string stem = stem_of(channel);
    Neighbours near{own_.around(place, stem)};
    for (Neighbourhood& ceiling : ceilings_) near.push_back(ceiling.around(place, stem));
    for (std::size_t index = 0; index < near.size(); ++index) {
      std::erase_if(near[index], [&](const Endpoint* one) { return !one->fits_port(place.port); });
      const Permit& permit = channel.permits[index];
      if (permit.form != Form::learning) add_once(near[index], permit.endpoint);
    }
    return near;
  }

  void add_to_way(Kind kind, Cause cause, const Channel& channel, const Neighbours& near,
                  const std::vector<std::string>& credentials) {
    const Endpoint& endpoint = *channel.own().endpoint;
    const std::string host = channel.place->host.empty() ? "*" : channel.place->host;
    const auto [place, is_first] =
        progress_.try_emplace({endpoint.entry, host, kind, cause, channel.tolerates},
                              Progress{.index = report_.ways.size()});
    if (is_first) {
      report_.ways.push_back(with_callers({.kind = kind,
                                           .cause = cause,
                                           .host = host,
                                           .entry = endpoint.entry->key,
                                           .source = endpoint.source,
                                           .taints = channel.tolerates,
                                           .is_decided = false},
                                          *endpoint.entry, snapshot_->settings));
    }
    Progress& progress = place->second;
    Way& way = report_.ways[progress.index];
    add_once(way.ports, channel.ports.front());
    if (const std::string rule = channel.own().summary(); progress.rules.insert(rule).second)
      way.rules.push_back(rule);
    for (const std::string& name : credentials) add_once(way.credentials, name);
    if (progress.is_settled || ++progress.searches > max_searches) return;
    progress.is_settled = find_witness(channel, near, way);
    way.is_decided = way.witness.has_value();
  }

  Decision decide(const Probe& probe, Neighbourhood& own) {
    trial_.policy = own.policy_for(probe.url);
    for (std::size_t index = 0; index < ceilings_.size(); ++index)
      trial_.ceilings[index] = ceilings_[index].policy_for(probe.url);
    const auto outcome = decide_offline(snapshot_, trial_, probe);
    return outcome ? outcome->info.decision() : Decision::deny;
  }

  // It may have passed by another entry than the way's, which a taint closes.
  bool survives(Probe probe, const TaintSet& taints) {
    probe.taints = taints;
    return taints.empty() || decide(probe, own_) != Decision::deny;
  }

  // False if there is none, or only one that the older policy let through too.
  bool find_witness(const Channel& channel, const Neighbours& near, Way& way) {
    const auto accept = [&](const Probe& probe) {
      const Decision decision = decide(probe, own_);
      if (decision == Decision::deny || !survives(probe, way.taints)) return false;
      const bool is_best = (decision == Decision::audit) ==
                               (way.cause == Cause::audit_mode || way.cause == Cause::learning) &&
                           (!older_ || decide(probe, *older_) == Decision::deny);
      if (is_best || !way.witness) way.witness = {probe, decision};
      return is_best;
    };
    if (offer_requests(channel, {}, globs_, accept)) return true;
    Obstacles obstacles = obstacles_to(channel, near);
    if (offer_requests(channel, obstacles, globs_, accept)) return true;
    if (!older_) return false;
    for (const Endpoint* older :
         older_->around(*channel.place, channel.ports.front(), stem_of(channel))) {
      obstacles.hosts.push_back(older);
      obstacles.paths.push_back(older);
      for (const Rule& rule : older->allow) obstacles.rules.push_back({&rule, Side::allow});
    }
    return offer_requests(channel, obstacles, globs_, accept);
  }

  static Obstacles obstacles_to(const Channel& channel, const Neighbours& near) {
    Obstacles obstacles;
    for (std::size_t index = 0; index < near.size(); ++index) {
      const Permit& permit = channel.permits[index];
      for (const Endpoint* other : near[index]) {
        for (const auto* rules : {&other->deny, &other->ask}) {
          for (const Rule& rule : *rules) {
            if (permit.rule == nullptr || rules_may_meet(permit.sided(), {&rule, Side::deny}))
              obstacles.rules.push_back({&rule, Side::deny});
          }
        }
        if (other == permit.endpoint) continue;
        if (other->host != permit.endpoint->host) obstacles.hosts.push_back(other);
        if (other->protocol != permit.endpoint->protocol || !other->deny.empty())
          obstacles.paths.push_back(other);
      }
    }
    return obstacles;
  }

  // Each entry that covers a request taints, whichever allows it.
  void add_readable(const Channel& channel, const Neighbours& near,
                    const std::vector<std::string>& credentials) {
    const Entry& entry = *channel.own().endpoint->entry;
    const std::string host = channel.place->host.empty() ? "*" : channel.place->host;
    const auto [place, is_first] = readable_.try_emplace({&entry, host}, report_.readable.size());
    if (is_first) report_.readable.push_back({.name = host, .entry = entry.key});
    Readable& readable = report_.readable[place->second];
    for (const std::string& name : credentials) add_once(readable.credentials, name);
    for (const Endpoints& endpoints : near) {
      for (const Endpoint* other : endpoints) {
        if (other->entry->taints.empty() || !other->fits_port(channel.ports.front())) continue;
        TextSet paths = channel.paths(globs_);
        paths.all.push_back(globs_.denied_by(*other));
        if (!is_empty(paths)) readable.taints = united(readable.taints, other->entry->taints);
      }
    }
    report_.taints = united(report_.taints, readable.taints);
  }

  // Those that are equally bad stay in the order of the files.
  void sort_ways() {
    std::multimap<std::tuple<Kind, Cause, std::ptrdiff_t>, Way> sorted;
    for (Way& way : report_.ways) {
      const std::tuple rank(way.kind, way.cause, -std::ssize(way.taints));
      sorted.emplace(rank, std::move(way));
    }
    report_.ways.clear();
    for (auto& [rank, way] : sorted) report_.ways.push_back(std::move(way));
  }

  void add_notes() {
    const auto asks = [](const Entry& entry) {
      return std::ranges::any_of(entry.endpoints, [](const auto& one) { return !one.ask.empty(); });
    };
    if (!since_ && std::ranges::any_of(workload_.policy->entries(), asks))
      report_.notes.emplace_back("What `ask_rules` hold for a person is not listed.");
    if (names_a_host_)
      report_.notes.emplace_back(
          "An exact name may lead to a private address, and a wildcard may not.");
    if (!std::ranges::all_of(report_.ways, &Way::is_decided))
      report_.notes.emplace_back("For a way marked ?, no request was found and none ruled out.");
  }

  const std::shared_ptr<const Snapshot>& snapshot_;
  const Workload& workload_;
  bool ignores_binaries_;
  Recipients recipients_;
  Globs globs_;
  Neighbourhood own_;
  std::vector<Neighbourhood> ceilings_;
  std::optional<Neighbourhood> older_;
  Workload trial_;  // It has the policies under which a witness is being tried.
  bool names_a_host_ = false;
  std::optional<Since> since_;
  Report report_;
  std::map<std::tuple<const Entry*, std::string, Kind, Cause, TaintSet>, Progress> progress_;
  std::map<std::pair<const Entry*, std::string>, std::size_t> readable_;
};

}  // namespace

Report report_on(const std::shared_ptr<const Snapshot>& snapshot, const Workload& workload) {
  return Analysis(snapshot, workload, nullptr).run();
}

Report report_since(const std::shared_ptr<const Snapshot>& snapshot, const Workload& workload,
                    const std::shared_ptr<const Policy>& older) {
  return Analysis(snapshot, workload, older).run();
}

Report report_on_adding(const std::shared_ptr<const Snapshot>& snapshot, const Workload& workload,
                        Entry entry) {
  const Policy& now = *workload.policy;
  PolicyParts parts{now.entries(), now.middlewares(), now.confinement(), now.quiet(), now.taints()};
  for (const Entry& other : parts.entries) {
    if (other.key == entry.key) entry.fingerprint = ~other.fingerprint;
  }
  std::erase_if(parts.entries, [&](const Entry& other) { return other.key == entry.key; });
  parts.entries.push_back(std::move(entry));
  const auto after =
      with_policy(*snapshot, workload, std::make_shared<const Policy>(std::move(parts)));
  return report_since(after, after->workloads.front(), workload.policy);
}

}  // namespace postern::authority
