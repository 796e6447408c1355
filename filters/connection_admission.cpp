#include "filters/connection_admission.hpp"

#include <fmt/core.h>

#include "config/default_endpoint.hpp"

namespace postern {
namespace {

const FilterFactory* server_of(const Applicant& applicant, const Authority& authority,
                               const Request* request) {
  for (const FilterFactory* filter : applicant.filters) {
    if (filter->serves(*applicant.snapshot, authority, request)) return filter;
  }
  return nullptr;
}

bool is_for_want_of_an_entry(Reason reason) {
  return reason == Reason::host_not_allowed || reason == Reason::binary_not_allowed ||
         reason == Reason::identity_unknown;
}

// Where other binaries may go, their endpoints say how requests are read.
Admission admit_anyway(const Policy& policy, const Authority& authority) {
  if (auto admission = admit(policy, {.identity = Caller::Identity::unchecked}, authority))
    return std::move(*admission);
  return {.authority = authority,
          .endpoints = {&default_endpoint(Protocol::rest)},
          .middlewares = policy.middlewares_for(authority.host),
          .addresses = {.allow_private = true},
          .relays_other_protocols = true};
}

}  // namespace

ConnectionAdmission::ConnectionAdmission(Applicant applicant, const Authority& authority,
                                         bool secure, const Request* request)
    : Applicant(std::move(applicant)),
      served_by(server_of(*this, authority, request)),
      destination{.authority = authority, .secure = secure, .workload = workload->name},
      admission(admit_caller()),
      may_be_served_(server_of(*this, authority, nullptr) != nullptr) {
  if (!admission) return;
  const Context admitted = context();
  for (const FilterFactory* filter : filters) {
    if (filter->has_part(admitted)) chain.push_back(filter);
  }
  if (served_by != nullptr || snapshot->settings.upstream.hosts.contains(authority.host)) return;
  destination.addresses = admission->addresses;
  if (auto refusal = destination.addresses->check_unresolved(authority))
    admission = std::move(*refusal);
}

Result<Admission> ConnectionAdmission::admit_caller() {
  const Authority& authority = destination.authority;
  const Policy& policy = *workload->policy;
  if (workload->kind == Workload::Kind::strangers) {
    return Refusal{
        Reason::workload_unknown,
        fmt::format("{} is not among the sources of any workload", caller.source.text())};
  }
  if (served_by != nullptr) {
    const auto gate = served_by->gate(*snapshot);
    auto admitted = admit(*gate, caller, authority);
    if (!admitted && is_for_want_of_an_entry(admitted.error().reason)) {
      denial = admitted.error();
      admitted = admit(*gate, {.identity = Caller::Identity::unchecked}, authority);
    }
    // What the policy redacts on the way to a host must not reach the filter's own places either.
    if (admitted) admitted->middlewares = policy.middlewares_for(authority.host);
    return admitted;
  }
  auto admitted = admit(policy, caller, authority);
  if (admitted || !is_for_want_of_an_entry(admitted.error().reason)) return admitted;
  denial = admitted.error();
  return admit_anyway(policy, authority);
}

bool ConnectionAdmission::is_for(const Authority& authority, bool secure,
                                 const Request* request) const {
  return destination.secure == secure && destination.authority == authority &&
         (!may_be_served_ || served_by == server_of(*this, authority, request));
}

std::optional<Refusal> ConnectionAdmission::check_addresses_of(
    const ConnectionAdmission& older) const {
  const auto& before = older.destination.addresses;
  if (!destination.addresses || !before || destination.addresses->covers(*before))
    return std::nullopt;
  return Refusal{Reason::address_not_allowed,
                 fmt::format("fewer addresses are now allowed for {}", destination.authority.host)};
}

}  // namespace postern
