#include "filters/quotas/tally.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "filters/host_scope.hpp"

namespace postern {
namespace {

using std::chrono::seconds;

constexpr Metric counted_requests{"postern_quota_requests_total",
                                  "Requests and tunnels that were counted against a quota."};
constexpr Metric counted_bytes{"postern_quota_upload_bytes_total",
                               "Uploaded bytes that were counted against a quota."};
constexpr Metric quota_refusals{"postern_quota_refusals_total",
                                "Flows that were refused or cut because a quota was spent."};
constexpr seconds claim_timeout{60};
constexpr std::uint64_t max_lease = std::uint64_t{16} << 20;

bool is_of_bytes(const Quota* quota) { return quota->unit == Quota::Unit::upload; }

bool precedes_sending(Reason reason) {
  return reason == Reason::upstream_dns || reason == Reason::upstream_connect ||
         reason == Reason::upstream_tls || reason == Reason::address_not_allowed ||
         reason == Reason::credential_unavailable;
}

// A sandbox and a pod are each one source, from whichever address they connect.
std::string source_of(const Call& call) {
  const Settings& settings = call.snapshot.settings;
  if (!settings.project.empty()) return "sandbox";
  return settings.pod.empty() ? call.caller.source.text() : settings.pod;
}

std::string owner_of(const Quota& quota, const Call& call) {
  if (!call.snapshot.settings.project.empty()) return "this project";
  return quota.is_for_each_source ? "the source " + source_of(call)
                                  : fmt::format("the workload '{}'", call.workload.name);
}

Refusal uncounted() {
  return {Reason::store_unavailable,
          "a quota applies, and cannot be counted at the moment; postern's log says why"};
}

}  // namespace

std::vector<const Quota*> quotas_for(const Call& call) {
  std::vector<const Quota*> found;
  for (const auto* list : {&call.snapshot.settings.quotas, &call.workload.quotas}) {
    for (const auto& quota : *list) {
      if (!covers(quota->hosts, call)) continue;
      const auto twin = std::ranges::find_if(found, [&](const Quota* other) {
        return other->key == quota->key && other->is_for_each_source == quota->is_for_each_source;
      });
      if (twin == found.end()) {
        found.push_back(quota.get());
      } else if (quota->limit < (*twin)->limit) {
        *twin = quota.get();
      }
    }
  }
  return found;
}

bool is_unbounded(const Call& call) {
  return call.kind == FlowKind::tunnel || call.request.is_upgrade ||
         !(call.body.is_whole || call.request.content_length);
}

QuotaTally::QuotaTally(const Call& call) : call_(call), quotas_(quotas_for(call)) {}

QuotaTally::~QuotaTally() {
  if (!claim_ || !claim_->answered->is_done()) return;
  const auto& failure = call_.info.refusal();
  if (failure && is_upstream_failure(failure->reason)) count_request();
  // A filter may have sent a whole body on without pulling it.
  if (claim_->is_request_used && call_.body.is_whole && !claim_->demand.lease &&
      !(failure && precedes_sending(failure->reason)))
    paid_ += claim_->unused_bytes.exchange(0);
  if (paid_ > 0) call_.info.increments.push_back({&counted_bytes, {}, paid_});
}

bool QuotaTally::counts_bytes() const { return std::ranges::any_of(quotas_, is_of_bytes); }

void QuotaTally::claim(std::uint64_t bytes, std::optional<std::uint64_t> lease) {
  QuotaDemand demand{.bytes = bytes, .lease = lease};
  for (const Quota* quota : quotas_) {
    demand.counters.push_back({fmt::format("{}/{}/{}", call_.state->account, quota->key,
                                           quota->is_for_each_source ? source_of(call_) : ""),
                               quota->limit, quota->per, is_of_bytes(quota)});
  }
  claim_.reset();  // First, so that what is left of it can be claimed again.
  claim_ = call_.state->parts.quotas->claim(std::move(demand));
}

Step QuotaTally::open() {
  if (claim_) {
    if (auto refused = refusal()) return std::move(*refused);
    return Continue{};
  }
  const std::uint64_t bytes =
      call_.body.is_whole ? call_.body.bytes.size() : call_.request.content_length.value_or(0);
  if (bytes == 0 && !is_unbounded(call_)) std::erase_if(quotas_, is_of_bytes);
  if (quotas_.empty()) return Continue{};
  claim(bytes, std::nullopt);
  return Wait{claim_->answered, claim_timeout, uncounted()};
}

void QuotaTally::count_request() {
  if (!claim_ || claim_->is_request_used.exchange(true)) return;
  if (!std::ranges::all_of(quotas_, is_of_bytes))
    call_.info.increments.push_back({&counted_requests});
}

bool QuotaTally::draw(std::uint64_t bytes) {
  if (call_.exchange.now() >= claim_->expiry) return false;
  std::uint64_t unused = claim_->unused_bytes;
  while (unused >= bytes) {
    if (claim_->unused_bytes.compare_exchange_weak(unused, unused - bytes)) return true;
  }
  return false;
}

Result<bool> QuotaTally::pay_up_to(std::uint64_t total) {
  if (total <= paid_) return true;
  if (awaits_lease_) {
    if (!claim_->answered->is_done()) return false;
    if (auto refused = refusal()) return std::move(*refused);
    awaits_lease_ = false;
    paid_ += claim_->demand.bytes;
  }
  if (total <= paid_ || draw(total - paid_)) {
    paid_ = std::max(paid_, total);
    return true;
  }
  std::erase_if(quotas_, [](const Quota* quota) { return !is_of_bytes(quota); });
  claim(total - paid_, std::min(4 * total, max_lease));
  claim_->answered->subscribe(call_.exchange.waker());
  awaits_lease_ = true;
  return false;
}

std::optional<Refusal> QuotaTally::refusal() const {
  const QuotaAnswer& answer = claim_->answer;
  if (answer.kind == QuotaAnswer::Kind::granted) return std::nullopt;
  if (answer.kind == QuotaAnswer::Kind::unavailable) return uncounted();
  const Quota& quota = *quotas_.at(answer.counter);
  const std::string owner = owner_of(quota, call_);
  const auto wait =
      std::max<std::int64_t>(std::chrono::ceil<seconds>(answer.until_renewal).count(), 1);
  const std::uint64_t bytes = claim_->demand.bytes;
  Refusal refused{Reason::rate_limited,
                  fmt::format("{} has spent its quota of {}, which renews in {} s", owner,
                              quota.summary, wait)};
  if (is_of_bytes(&quota) && paid_ + bytes > quota.limit) {
    refused.message =
        fmt::format("this upload is larger than the whole quota of {}: {}", owner, quota.summary);
  } else if (is_of_bytes(&quota) && bytes > 0) {
    refused.message =
        fmt::format("{} has no room for {} more bytes in its quota of {}, which renews in {} s",
                    owner, bytes, quota.summary, wait);
  }
  refused.retry_after = static_cast<std::uint32_t>(wait);
  call_.info.increments.push_back(
      {&quota_refusals, {{"quota", is_of_bytes(&quota) ? "upload" : "requests"}}});
  return refused;
}

}  // namespace postern
