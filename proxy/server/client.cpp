#include "proxy/server/client.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/search_list.hpp"
#include "proxy/state/workload_states.hpp"

namespace postern {
namespace {

constexpr std::size_t max_own_pools = 64;

// RFC 4559, and the other schemes of Windows' integrated authentication.
bool authenticates_connection(const Request& head) {
  static constexpr auto schemes = std::to_array<std::string_view>(
      {"NTLM", "Negotiate", "Kerberos", "Nego2", "PKU2U", "CredSSP"});
  for (const auto [name, value] : head.headers) {
    if (!iequals(name, "authorization")) continue;
    const auto end = std::ranges::find_if(value, [](char c) { return c == ' ' || c == '\t'; });
    const std::string_view scheme(value.begin(), end);
    if (std::ranges::any_of(schemes, [&](std::string_view one) { return iequals(one, scheme); }))
      return true;
  }
  return false;
}

}  // namespace

ConnectionTarget ConnectionTarget::to(Authority authority) {
  const bool is_address = IpAddress::parse(authority.host).has_value();
  return {.authority = std::move(authority), .may_be_named = is_address};
}

ConnectionTarget ConnectionTarget::named(const std::string& server_name,
                                         const Settings& settings) const {
  ConnectionTarget target = *this;
  target.may_be_named = false;
  if (!target.authority || server_name.empty() || server_name == target.authority->host)
    return target;
  if (may_be_named) {
    target.authority->host = server_name;
  } else if (!refusal && !is_short_for(server_name, target.authority->host, settings)) {
    target.refusal = {
        Reason::authority_mismatch,
        fmt::format("TLS names {}, on a connection to {}", server_name, target.authority->text())};
  }
  return target;
}

Client::~Client() {
  for (const PoolKey& key : own_pools_) worker.pool.release(key);
}

PoolKey Client::pool_key(const Destination& destination, const Request& head) {
  const bool authenticates = authenticates_connection(head);
  if (authenticates && owner_ == 0) owner_ = ++worker.last_owner;
  PoolKey key{destination, source, owner_};
  if (owner_ == 0 || own_pools_.contains(key)) return key;
  if (!authenticates) return {destination, source};
  // The origin of a forgotten one asks the client to authenticate again.
  if (own_pools_.size() == max_own_pools)
    worker.pool.release(own_pools_.extract(own_pools_.begin()).value());
  own_pools_.insert(key);
  return key;
}

Task<> Client::identify(Flow flow) {
  Policies policies{workload().policy};
  policies.insert(policies.end(), workload().ceilings.begin(), workload().ceilings.end());
  for (const FilterFactory* filter : all_filters()) {
    if (auto gate = filter->gate(*worker.snapshot)) policies.push_back(std::move(gate));
  }
  caller_ = co_await worker.server.identifier->identify(flow, std::move(policies));
  caller_.source = source;
  // A sandbox's callers are in no container but the one that postern itself may be in.
  if (!caller_.container.empty() && worker.server.settings.project.empty())
    caller_.container_name = co_await worker.server.container_names.name_of(caller_.container);
}

std::shared_ptr<const ConnectionAdmission> Client::admission_for(const Authority& authority,
                                                                 bool secure,
                                                                 const Request* request) {
  if (!admission_ || !admission_->is_current(worker.snapshot) ||
      !admission_->is_for(authority, secure, request)) {
    const Workload& own = workload();
    admission_ = std::make_shared<const ConnectionAdmission>(
        Applicant{worker.snapshot, &own, &worker.server.workloads->of(own), caller_}, authority,
        secure, request);
  }
  return admission_;
}

std::optional<Refusal> Client::refusal_of(const ConnectionTarget& target) const {
  return worker.server.audit_log.blocks_traffic(source) ? audit_unavailable() : target.refusal;
}

std::optional<Refusal> Client::begin_request() {
  if (++running_ <= places_) return std::nullopt;
  if (!streams_.grow(1)) {
    return Refusal{Reason::overloaded,
                   "this source runs too many streams at once (limits.max_streams_per_source)"};
  }
  ++places_;
  return std::nullopt;
}

Record Client::new_record(const StreamInfo& info, const ConnectionAdmission* admission) {
  if (!has_records()) caller_members_ = format_caller(caller_);
  // A reload may since have given the source's address to another workload.
  return {.workload = (admission != nullptr ? *admission->workload : workload()).name,
          .policy_version =
              (admission != nullptr ? admission->snapshot : worker.snapshot)->policy_version,
          .caller = &caller_,
          .caller_members = caller_members_,
          .authority = admission != nullptr ? &admission->destination.authority : nullptr,
          .info = info};
}

void Client::record(Record record) {
  record.id = worker.recorder.new_id();
  worker.recorder.count(record);
  worker.recorder.write(record);
}

}  // namespace postern
