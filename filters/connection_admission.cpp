#include "filters/connection_admission.hpp"

#include <algorithm>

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
  if (admission) apply_restrictions();
  if (!admission) return;
  choose_chain();
  if (served_by != nullptr || snapshot->settings.upstream.hosts.contains(authority.host)) {
    destination.further_rules.clear();
    return;
  }
  destination.addresses = admission->addresses;
  auto refusal = destination.addresses->check_unresolved(authority);
  for (const AddressRule& rule : destination.further_rules) {
    if (!refusal) refusal = rule.check_unresolved(authority);
  }
  if (refusal) admission = std::move(*refusal);
}

ConnectionAdmission::ConnectionAdmission(const ConnectionAdmission& own, Admission other,
                                         FilterFactories judges)
    : Applicant{own.snapshot, own.workload, own.state, own.caller, judges},
      served_by(nullptr),
      destination(own.destination),
      admission(std::move(other)),
      may_be_served_(false) {
  choose_chain();
}

void ConnectionAdmission::apply_restrictions() {
  const Context admitted = context();
  for (const FilterFactory* filter : filters) {
    auto refusal =
        filter->restrict_admission({admitted, admission->middlewares, destination.further_rules});
    if (!refusal) continue;
    denial.reset();
    admission = std::move(*refusal);
    return;
  }
}

void ConnectionAdmission::choose_chain() {
  const Context admitted = context();
  for (const FilterFactory* filter : filters) {
    if (filter->has_part(admitted)) chain.push_back(filter);
  }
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
  if (!destination.addresses || !before) return std::nullopt;
  const auto held_before = [&](const AddressRule& rule) {
    return rule.covers(*before) ||
           std::ranges::any_of(older.destination.further_rules,
                               [&](const AddressRule& old) { return rule.covers(old); });
  };
  if (held_before(*destination.addresses) &&
      std::ranges::all_of(destination.further_rules, held_before))
    return std::nullopt;
  return Refusal{Reason::address_not_allowed,
                 fmt::format("fewer addresses are now allowed for {}", destination.authority.host)};
}

}  // namespace postern
