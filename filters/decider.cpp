#include "filters/decider.hpp"

#include <algorithm>

namespace postern {
namespace {

// `enforcement: audit` softens what the endpoint's rules say, and nothing else. It lifts no deny
// rule of an endpoint that enforces another spelling of the path.
bool is_audited(const RefusedFlow& flow) {
  if (flow.call == nullptr || flow.refusal.reason == Reason::malformed_request) return false;
  const Selection& selection = flow.call->selection;
  if (selection.endpoint == nullptr || selection.endpoint->enforcement == Enforcement::enforce)
    return false;
  const Verdict& verdict = flow.verdict;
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

void Decider::refuse(const Refusal& refusal) const {
  if (is_denial(refusal.reason)) info_.decision_ = Decision::deny;
  // A denial that was waived matters more than how the flow then fared.
  if (is_denial(refusal.reason) || !info_.refusal_) info_.refusal_ = refusal;
}

std::optional<Refusal> Decider::admit() const {
  std::optional<Refusal> refusal = admission_->denial;
  if (refusal && waives(*refusal)) refusal.reset();
  if (!refusal && !admission_->admission) refusal = admission_->admission.error();
  if (refusal) refuse(*refusal);
  return refusal;
}

void Decider::allow() const {
  info_.decision_ = info_.refusal_ ? Decision::audit : Decision::allow;
}

bool is_opaque(const ConnectionAdmission& admission) {
  if (!admission.admission || admission.admission->mode != Admission::Mode::opaque) return false;
  StreamInfo unused;
  return !Decider(FlowKind::connection, &admission, unused).admit();
}

}  // namespace postern
