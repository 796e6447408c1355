// How the driver has a call's denials reviewed, so that a grant or a person can lift them.
#include "filters/driver_internals.hpp"

namespace postern {
namespace {

// How long a body may take that is read only so that a denial can be reviewed.
constexpr std::chrono::seconds short_read{2};
constexpr std::chrono::seconds long_read{20};

// Whether the client is only being told no more exactly. It then must not be kept waiting, and
// whatever else is wrong with its request matters less than this.
bool is_as_good_as_refused(const Denial& first) {
  return first.prospect != Prospect::grant && first.kind != Denial::Kind::ask &&
         first.kind != Denial::Kind::exception;
}

}  // namespace

// A grant is for a request, so that is read before the denial of its host is reviewed. Without a
// grant, the reading leaves no trace.
bool Driver::is_host_granted() {
  if (!admission_->denial || !admission_->admission || parts_.kind == FlowKind::tunnel)
    return false;
  Request as_sent = parts_.request;
  StreamInfo before = parts_.info;
  chain_ = std::make_unique<Chain>(*admission_, parts_, static_cast<MessageGate&>(*this));
  if (continues(chain_->normalise()) &&
      decider(FlowKind::connection, parts_.info).grants(*admission_->denial))
    return true;
  chain_.reset();
  parts_.request = std::move(as_sent);
  parts_.info = std::move(before);
  return false;
}

Step Driver::limit_reading(NeedBody need, Duration timeout) {
  if (read_deadline_ == TimePoint::max()) read_deadline_ = parts_.exchange.now() + timeout;
  return need;
}

Step Driver::review(bool is_final) {
  const Denial& first = parts_.info.denials().front();
  prospect_ = first.prospect;
  if (!review_) review_ = first.reviewer->make_review();
  is_client_slow_ |= parts_.exchange.now() >= read_deadline_;
  ReviewStep step = review_->decide({*call(), parts_.info, nullptr, chain_->describe(),
                                     parts_.is_live, is_final, parts_.is_live && !is_client_slow_});
  held_.reset();
  if (const auto* need = std::get_if<NeedBody>(&step))
    return limit_reading(*need, is_as_good_as_refused(first) ? short_read : long_read);
  read_deadline_ = TimePoint::max();
  if (auto* refusal = std::get_if<Refusal>(&step)) return std::move(*refusal);
  if (auto* wait = std::get_if<Wait>(&step)) {
    held_ = std::make_unique<Refusal>(wait->if_late);
    return std::move(*wait);
  }
  decider(parts_.kind, parts_.info).lift(std::get<RequestGrant>(std::move(step)));
  return Continue{};
}

Step Driver::authorize_and_review() {
  Step step = deferring(Deferring::all, parts_.info, [&] { return authorize_chain(); });
  if (!parts_.info.awaits_review()) return step;
  const Denial& first = parts_.info.denials().front();
  if (const auto* need = std::get_if<NeedBody>(&step); need && is_as_good_as_refused(first)) {
    if (parts_.exchange.now() >= read_deadline_) return first.refusal;
    return limit_reading(*need, short_read);
  }
  const bool is_answered = std::holds_alternative<Reply>(step);
  if (!continues(step) && !is_answered) return step;
  Step reviewed = review(is_answered);
  return continues(reviewed) ? std::move(step) : std::move(reviewed);
}

Step Driver::commit_and_review() {
  while (true) {
    if (parts_.info.awaits_review()) {
      if (Step step = review(false); !continues(step)) return step;
    }
    Step step = deferring(Deferring::exceptions, parts_.info, [&] { return chain_->commit(); });
    if (!continues(step) || parts_.info.denials().empty()) return step;
    if (!parts_.info.awaits_review()) return review(true);
  }
}

// A flow that is refused with a deferred denial is recorded, and answered, as if the chain had
// stopped there.
void Driver::uphold_denial() {
  if (held_ && !is_denial(refusal_->reason)) refusal_ = *held_;
  if (phase_ != Phase::authorizing || !parts_.info.awaits_review()) return;
  const Denial first = parts_.info.denials().front();
  const bool is_ruling = !refusal_->approval.empty() || refusal_->reason == Reason::approval_denied;
  if (!is_ruling && is_as_good_as_refused(first)) refusal_ = first.refusal;
  if (refusal_->reason != first.refusal.reason && refusal_->reason != Reason::approval_denied)
    return;
  if (first.kind == Denial::Kind::entry) chain_.reset();
  was_refused_unread_ = !first.had_read_body;
  parts_.info = *first.before;
}

void Driver::note_denied() const {
  if (!parts_.is_live || !is_denial(refusal_->reason)) return;
  for (const FilterFactory* filter : admission_->filters)
    filter->on_denied(*admission_, parts_.request, parts_.info);
}

}  // namespace postern
