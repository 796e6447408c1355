#include "advisor/authority/recipient.hpp"

#include <algorithm>
#include <array>

#include "config/credential.hpp"
#include "config/known_hosts.hpp"

namespace postern::authority {
namespace {

// Without a version: python3.12 is `python`.
constexpr auto known_interpreters = std::to_array<std::string_view>(
    {"ash",  "awk",  "bash",   "bun",     "busybox", "dash", "deno",   "dotnet", "env",
     "fish", "gawk", "java",   "ksh",     "lua",     "node", "nodejs", "perl",   "php",
     "pwsh", "pypy", "python", "Rscript", "ruby",    "sh",   "tclsh",  "zsh"});

bool is_interpreter(const Binary& binary) {
  std::string_view name = binary.path;
  name.remove_prefix(name.rfind('/') + 1);
  const std::string_view bare = name.substr(0, name.find_last_not_of("0123456789.*") + 1);
  if (std::ranges::count(known_interpreters, bare) > 0) return true;
  return binary.glob && binary.path != "/**" &&
         std::ranges::any_of(known_interpreters, [&](std::string_view one) {
           return binary.glob->matches("/usr/bin/" + std::string(one)) ||
                  binary.glob->matches("/usr/local/bin/" + std::string(one));
         });
}

}  // namespace

Recipients::Recipients(const Snapshot& snapshot, const Workload& workload)
    : workload_(workload),
      declared_(one_party_hosts(snapshot)),
      ignores_binaries_(snapshot.settings.identity == IdentityMode::off) {}

bool Recipients::is_declared(const Endpoint& place) const {
  if (!place.host_glob) return !place.host.empty() && declared_.matches(place.host);
  return !declared_.any.empty() &&
         is_within(Pattern::of(*place.host_glob, Separator::dot), {declared_.any, Separator::dot});
}

bool Recipients::is_exclusive(const Channel& channel, const Endpoints& near) const {
  const Authority server{channel.place->host, channel.ports.front()};
  return std::ranges::any_of(workload_.credentials, [&](const Grants::value_type& grant) {
    const auto binds = [&](const Binding& one) { return one.is_exclusive && one.fits(server); };
    const auto asks = [&](const Endpoint* one) {
      return is_bound_by(*one, grant) &&
             applies_wherever(*channel.own().endpoint, server.port, *one, ignores_binaries_);
    };
    return grant.second->exclusive &&
           (std::ranges::any_of(grant.second->bindings, binds) || std::ranges::any_of(near, asks));
  });
}

std::pair<Kind, Cause> Recipients::classify(const Channel& channel, const Endpoints& near) const {
  const Endpoint& place = *channel.place;
  const Permit::Form form = channel.own().form;
  if (form == Permit::Form::learning) return {Kind::anyone, Cause::learning};
  const bool is_own = is_declared(place);
  if ((place.host.empty() || place.host_glob) && !is_own)
    return {Kind::anyone, Cause::wildcard_host};
  if (!channel.is_inspected()) return {Kind::anyone, Cause::uninspected};
  const HostUse use = use_of_host(place.host);
  const bool is_one_party =
      is_own || (use == HostUse::downloads && !channel.writes) || is_exclusive(channel, near);
  const Kind kind = !is_one_party ? Kind::anyone : channel.writes ? Kind::write : Kind::read;
  if (form == Permit::Form::audited) return {kind, Cause::audit_mode};
  if (is_one_party) return {kind, channel.writes ? Cause::write_rule : Cause::read_rule};
  return {kind, use == HostUse::shared ? Cause::shared_host : Cause::unknown_host};
}

std::vector<std::string> Recipients::credentials_for(const Channel& channel, const Endpoints& near,
                                                     Globs& globs) const {
  const std::uint16_t port = channel.ports.front();
  const auto reaches = [&](const Endpoint& place) {
    if (!place.fits_port(port) || !hosts_may_meet(place, *channel.place)) return false;
    if (has_every_path(place)) return true;
    TextSet paths = channel.paths(globs);
    paths.all.push_back(globs.of(place.path.pattern(), Separator::none));
    return !is_empty(paths);
  };
  const Endpoint& own = *channel.own().endpoint;
  std::vector<std::string> names;
  if (own.is_opaque() || (!own.is_inspected() && !own.credentials.allow_uninspected)) return names;
  for (const auto& grant : workload_.credentials) {
    const auto asks = [&](const Endpoint* one) {
      return is_bound_by(*one, grant) && reaches(*one);
    };
    if (std::ranges::any_of(grant.second->bindings, reaches, &Binding::place) ||
        std::ranges::any_of(near, asks))
      names.push_back(grant.first);
  }
  return names;
}

std::string_view fix_for(Cause cause) {
  switch (cause) {
    case Cause::learning: return "remove `learn`, and start without --learn";
    case Cause::wildcard_host: return "name each `host` exactly";
    case Cause::uninspected: return "give it a `protocol` with `rules`, and no `tls: skip`";
    case Cause::shared_host: return "bind a credential to it with `exclusive: true`";
    case Cause::unknown_host: return "an `exclusive` credential, or `one_party_hosts` if it is so";
    case Cause::redirects: return "remove `follow_redirects`, and list where they lead";
    case Cause::provider_tools: return "remove `inference.allow_tools`";
    case Cause::host_port: return "remove it from `sandbox.host_ports`";
    case Cause::published_port: return "remove it from `sandbox.publish`";
    case Cause::audit_mode: return "set `enforcement: enforce`";
    case Cause::model_route: return "a local route, and no `tolerates` on the others";
    case Cause::write_rule: return "`access: read-only`, narrower `rules`, or `deny_rules`";
    case Cause::read_rule: return "`taints` on what is private, and no `tolerates` here";
  }
  __builtin_unreachable();
}

Way with_callers(Way way, const Entry& entry, const Settings& settings) {
  if (settings.identity == IdentityMode::off ||
      std::ranges::count(entry.binaries, "/**", &Binary::path) > 0) {
    way.binaries = {"/**"};
    return way;
  }
  for (const Binary& binary : entry.binaries) {
    way.binaries.push_back(binary.path);
    if (is_interpreter(binary)) way.interpreters.push_back(binary.path);
  }
  return way;
}

}  // namespace postern::authority
