#include "filters/decider.hpp"

#include <algorithm>

#include "filters/tunnel.hpp"

namespace postern {
namespace {

constexpr std::size_t max_denials = 64;

bool has_enforced_ask(const Endpoint* endpoint, const Rule* rule) {
  return endpoint->enforcement == Enforcement::enforce &&
         std::ranges::any_of(endpoint->ask, [&](const Rule& own) { return &own == rule; });
}

// `enforcement: audit` softens what the endpoint's rules say, and nothing else. It lifts no deny
// or ask rule of an endpoint that enforces another spelling of the path.
bool is_audited(const RefusedFlow& flow) {
  if (flow.call == nullptr || flow.refusal.reason == Reason::malformed_request) return false;
  const Selection& selection = flow.call->selection;
  if (selection.endpoint == nullptr || selection.endpoint->enforcement == Enforcement::enforce)
    return false;
  const Verdict& verdict = flow.verdict;
  const auto asks = [&](const Endpoint* one) { return has_enforced_ask(one, verdict.ask); };
  if (std::ranges::any_of(selection.denying, asks)) return false;
  return verdict.kind != Verdict::Kind::denied ||
         verdict.endpoint->enforcement == Enforcement::audit ||
         std::ranges::count(selection.denying, verdict.endpoint) == 0;
}

bool is_waived(const RefusedFlow& flow) {
  return is_audited(flow) ||
         std::ranges::any_of(flow.admission.filters,
                             [&](const FilterFactory* filter) { return filter->waives(flow); });
}

}  // namespace

bool Decider::grants(const Refusal& denial) const {
  if (call_ == nullptr || kind_ == FlowKind::message ||
      denial.reason == Reason::deny_rule_matched || info_.verdict.kind == Verdict::Kind::denied)
    return false;
  for (const FilterFactory* filter : admission_->filters) {
    auto grant = filter->grants({kind_, *admission_, call_, denial, info_.verdict});
    if (!grant) continue;
    info_.verdict = {Verdict::Kind::allowed, grant->endpoint};
    info_.grant_ = std::move(grant);
    return true;
  }
  return false;
}

bool Decider::waives(const Refusal& denial) const {
  if (!is_waived({kind_, *admission_, call_, denial, info_.verdict})) return false;
  // The first is the one to mend, but `postern suggest` must hear of a deny rule.
  if (!info_.refusal_ || info_.verdict.kind == Verdict::Kind::denied) info_.refusal_ = denial;
  if (info_.decision_ == Decision::allow) info_.decision_ = Decision::audit;
  return true;
}

bool Decider::defers(Denial& denial) const {
  if (info_.ruling_) denial.refusal = *info_.ruling_;
  const Deferring open = (call_ != nullptr ? call_->info : info_).deferring_;
  if (open == Deferring::none || info_.ruling_ ||
      (open == Deferring::exceptions && denial.kind != Denial::Kind::exception))
    return false;
  auto& denials = info_.denials_;
  const auto is_same = [&](const Denial& other) {
    return other.kind == denial.kind && other.detail == denial.detail;
  };
  if (std::ranges::any_of(denials, is_same)) return true;
  if (denials.size() == max_denials) return false;
  for (const FilterFactory* filter : admission_->filters) {
    denial.prospect = filter->defers({kind_, *admission_, call_, denial.refusal, info_.verdict});
    if (denial.prospect == Prospect::none) continue;
    denial.reviewer = filter;
    denial.had_read_body = call_ != nullptr && !call_->body.bytes.empty();
    if (denials.empty()) {
      auto before = std::make_shared<StreamInfo>(info_);
      before->deferring_ = Deferring::none;
      denial.before = std::move(before);
    }
    denials.push_back(std::move(denial));
    return true;
  }
  return false;
}

void Decider::lift(RequestGrant grant) const {
  info_.lifted_ = static_cast<std::uint8_t>(info_.denials_.size());
  if (info_.grant_) return;
  if (!info_.verdict.passes() || admission_->denial)
    info_.verdict = {Verdict::Kind::allowed, grant.endpoint};
  info_.grant_ = std::move(grant);
}

void Decider::uphold(Refusal ruling) const {
  info_.ruling_ = std::make_shared<const Refusal>(std::move(ruling));
}

void Decider::refuse(const Refusal& refusal) const {
  if (is_denial(refusal.reason)) info_.decision_ = Decision::deny;
  // A denial that was waived matters more than how the flow then fared.
  if (is_denial(refusal.reason) || !info_.refusal_) info_.refusal_ = refusal;
}

std::optional<Refusal> Decider::admit() const {
  std::optional<Refusal> refusal = admission_->denial;
  const bool is_by_policy = admission_->served_by == nullptr;
  if (refusal && is_by_policy && waives(*refusal)) refusal.reset();
  if (refusal && admission_->admission) {
    Denial denial{Denial::Kind::entry, is_by_policy ? "" : "gate", *refusal};
    if (defers(denial)) refusal.reset();
  }
  if (!refusal && !admission_->admission) refusal = admission_->admission.error();
  if (refusal) refuse(*refusal);
  return refusal;
}

void Decider::allow() const {
  info_.decision_ = info_.refusal_ ? Decision::audit : Decision::allow;
}

bool is_opaque(const ConnectionAdmission& admission) {
  if (!admission.admission) return false;
  StreamInfo unused;
  if (admission.admission->mode == Admission::Mode::opaque &&
      !Decider(FlowKind::connection, &admission, unused).admit())
    return true;
  const auto holds_grants = [&](const FilterFactory* one) { return one->holds_grants(admission); };
  if (!admission.denial || !admission.admission->takes_any_bytes() ||
      std::ranges::none_of(admission.filters, holds_grants))
    return false;
  const StreamInfo tunnel = authorize_tunnel({std::shared_ptr<void>(), &admission});
  return tunnel.grant() && tunnel.decision() == Decision::allow;
}

}  // namespace postern
