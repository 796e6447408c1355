#include "filters/credentials/binding.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "filters/credentials/placeholder.hpp"

namespace postern {
namespace {

Refusal misuse(std::string message) { return {Reason::credential_misuse, std::move(message)}; }

// However the origin reads it.
bool selects_target(const PathSelector& path, const Call& call) {
  if (path.pattern().empty()) return true;
  const auto sent = Target::parse(call.request.target);
  const auto selects = [&](std::string_view reading) {
    return path.selects(path_for_rules(reading, call.workload.credentials));
  };
  return sent && !sent->is_ambiguous && selects(sent->path) &&
         (!sent->literal_path || selects(*sent->literal_path));
}

bool is_bound_to_host(const Grant& grant, const Admission& admission) {
  return std::ranges::any_of(grant.second->bindings,
                             [&](const Binding& one) { return one.fits(admission.authority); }) ||
         std::ranges::any_of(admission.endpoints,
                             [&](const Endpoint* one) { return is_bound_by(*one, grant); });
}

Refusal refuse_unknown(const Call& call, std::string_view name) {
  const auto is_named = [&](const auto& credential) { return credential->name == name; };
  const auto has_it = [&](const Workload& other) { return other.credentials.contains(name); };
  if (std::ranges::any_of(call.snapshot.settings.credentials, is_named) ||
      std::ranges::any_of(call.snapshot.workloads, has_it)) {
    return misuse(
        fmt::format("the workload '{}' is not given the credential {}", call.workload.name, name));
  }
  return {Reason::credential_unavailable,
          fmt::format("the request holds a placeholder, but no credential is named '{}'", name)};
}

}  // namespace

Reach reach_of(const Grant& grant, const Call& call) {
  Reach best = Reach::other_host;
  const auto consider = [&](const PathSelector& path, bool allows_plain_http) {
    const Reach by_scheme = call.secure || allows_plain_http ? Reach::here : Reach::needs_tls;
    best = std::max(best, selects_target(path, call) ? by_scheme : Reach::other_path);
  };
  for (const Binding& binding : grant.second->bindings) {
    if (binding.fits(call.admission.authority))
      consider(binding.place.path, binding.allows_plain_http);
  }
  for (const Endpoint* endpoint : call.admission.endpoints) {
    if (is_bound_by(*endpoint, grant)) consider(endpoint->path, false);
  }
  return best;
}

std::optional<Refusal> check_use(const Call& call, std::string_view name) {
  const auto grant = call.workload.credentials.find(name);
  if (grant == call.workload.credentials.end()) return refuse_unknown(call, name);
  const auto refuse = [&](std::string_view where, std::string_view why) {
    return misuse(fmt::format("the credential {} may not be sent to {}{}{}", name, where,
                              call.admission.authority.text(), why));
  };
  switch (reach_of(*grant, call)) {
    case Reach::other_host: return refuse("", "");
    case Reach::other_path: return refuse("this path on ", "");
    case Reach::needs_tls: return refuse("", " without TLS");
    case Reach::here: break;
  }
  if (call.is_inspected() || allows_uninspected(call.admission)) return std::nullopt;
  return refuse("", ", which is not inspected and does not set allow_uninspected_credentials");
}

bool allows_uninspected(const Admission& admission) {
  return std::ranges::any_of(admission.endpoints, [](const Endpoint* endpoint) {
    return endpoint->credentials.allow_uninspected;
  });
}

std::optional<Refusal> check_uninspected(const Workload& workload, const Admission& admission) {
  for (const Grant& grant : workload.credentials) {
    if (!is_bound_to_host(grant, admission) || allows_uninspected(admission)) continue;
    return misuse(fmt::format(
        "the credential {} is bound to {}, so bytes that cannot be inspected may go there only "
        "with allow_uninspected_credentials",
        grant.first, admission.authority.text()));
  }
  return std::nullopt;
}

}  // namespace postern
