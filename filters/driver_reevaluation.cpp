// How the driver authorizes a call again, after a reload or a change of the workload's state.
#include "filters/driver_internals.hpp"

namespace postern {

const ConnectionAdmission& Driver::latest_admission() const {
  return reevaluation_ ? reevaluation_->driver.admission() : *admission_;
}

Chain& Driver::latest_chain() { return reevaluation_ ? *reevaluation_->driver.chain_ : *chain_; }

std::optional<Refusal> Driver::reauthorize(std::shared_ptr<const ConnectionAdmission> newer) {
  if (refusal_) return refusal_;
  if (detached_) {
    // The body is needed back. The owner asks again at the next wake.
    detached_->is_outdated = true;
    if (!detached_->answer().is_done()) return std::nullopt;
    chain_ = std::exchange(detached_, nullptr)->reattach(parts_, *this);
  }
  if (phase_ < Phase::committing) {
    wait_.reset();
    chain_.reset();
    granted_.reset();
    held_.reset();
    read_deadline_ = TimePoint::max();
    parts_.info = {};
    if (parts_.kind == FlowKind::tunnel) parts_.info.protocol = "tcp";
    admission_ = std::move(newer);
    phase_ = Phase::authorizing;
    return std::nullopt;
  }
  if (message_ && message_->is_authorized) message_->is_stale = true;
  if (message_ && !message_->is_authorized) {
    wait_.reset();
    message_.reset();
    parts_.exchange.wake();
  }
  if (const auto refusal = reevaluate(newer)) refuse(*refusal);
  return refusal_;
}

// What the head alone is refused for is refused at once, however costly the body.
std::optional<Refusal> Driver::reevaluate(const std::shared_ptr<const ConnectionAdmission>& newer) {
  reevaluating_.reset();
  const bool leaves = must_leave_worker(weight_of(parts_));
  reevaluation_ = std::make_unique<Reevaluation>(
      newer, parts_, leaves ? BufferedBody() : parts_.body, parts_.exchange);
  const Outcome outcome = reevaluation_->run();
  if (!leaves || std::holds_alternative<Refusal>(outcome)) return judge_reevaluation(outcome);
  reevaluating_ = std::make_unique<DetachedReevaluation>(newer, parts_);
  return std::nullopt;
}

std::optional<Refusal> Driver::conclude_reevaluation() {
  if (!reevaluating_ || !reevaluating_->outcome->is_done()) return std::nullopt;
  const auto returned = std::exchange(reevaluating_, nullptr);
  reevaluation_ = std::move(returned->shared->reevaluation);
  if (const auto refusal = judge_reevaluation(returned->outcome->take())) refuse(*refusal);
  parts_.exchange.wake();
  return refusal_;
}

std::optional<Refusal> Driver::judge_reevaluation(const Outcome& outcome) {
  const Driver& newer = reevaluation_->driver;
  if (const auto* refusal = std::get_if<Refusal>(&outcome)) return *refusal;
  if (auto refusal = newer.admission().check_addresses_of(*admission_)) return refusal;
  if (newer.parts_.info.grant() && !parts_.info.grant())
    return Refusal{Reason::no_rule_matched, "the rule that allowed this request is gone"};
  if (const auto* undecided = std::get_if<Undecided>(&outcome)) {
    return Refusal{Reason::no_rule_matched,
                   undecided->body
                       ? "the policy now inspects a body that has already been sent"
                       : "the request is under way, and cannot be decided again at once"};
  }
  if (auto refusal = check_revoked()) return refusal;
  if (std::holds_alternative<Allowed>(outcome)) return std::nullopt;
  return Refusal{Reason::no_rule_matched, "postern now answers this request itself"};
}

std::optional<Refusal> Driver::check_revoked() const {
  for (const FilterFactory* filter : admission_->filters) {
    if (auto refusal = filter->check_revoked(*call(), *reevaluation_->driver.call(), destination_))
      return refusal;
  }
  return std::nullopt;
}

}  // namespace postern
