#include "filters/driver.hpp"

#include <stdexcept>

#include "filters/driver_internals.hpp"
#include "filters/refusal_reply.hpp"

namespace postern {
namespace {

// Judging this much costs no more than the rest of a request does.
constexpr std::size_t negligible_bytes = std::size_t{4} << 10;

}  // namespace

Driver::PendingWait::PendingWait(Wait wait, ExchangeControl& exchange)
    : future(std::move(wait.future)),
      deadline(exchange.now() + wait.timeout),
      if_late(std::move(wait.if_late)) {
  future->subscribe(exchange.waker());
}

Driver::Driver(std::shared_ptr<const ConnectionAdmission> admission, const CallParts& parts)
    : admission_(std::move(admission)), parts_(parts) {
  if (parts_.kind == FlowKind::tunnel) parts_.info.protocol = "tcp";
}

Driver::~Driver() = default;

void Driver::finish() {
  wait_.reset();
  reevaluating_.reset();
  detached_.reset();
  chain_.reset();
}

Decider Driver::decider(FlowKind kind, StreamInfo& info) const {
  return {kind, admission_.get(), info, call()};
}

Outcome Driver::conclude(std::optional<Step> step) {
  if (!step) return Undecided{};
  if (continues(*step)) return Allowed{};
  if (auto* reply = std::get_if<Reply>(&*step)) {
    decider(parts_.kind, parts_.info).allow();
    return std::move(*reply);
  }
  const auto* need = std::get_if<NeedBody>(&*step);
  if (need != nullptr && !parts_.body.is_whole) return Undecided{*need};
  refuse(need != nullptr ? too_large(*need) : std::get<Refusal>(*step));
  return *refusal_;
}

bool Driver::must_leave_worker(std::size_t bytes) {
  if (!parts_.is_live || bytes <= negligible_bytes) return false;
  if (bytes > max_cheap_bytes || !parts_.exchange.has_turn()) return true;
  parts_.exchange.spend_turn(bytes);
  return false;
}

Step Driver::authorize_chain() {
  if (const auto returned = std::exchange(detached_, nullptr)) {
    chain_ = returned->reattach(parts_, *this);
    return returned->answer().take();
  }
  if (!must_leave_worker(weight_of(parts_))) return chain_->authorize();
  detached_ = std::make_unique<DetachedChain>(std::move(chain_), admission_, parts_);
  return detached_->answer().wait();
}

Outcome Driver::authorize() {
  if (refusal_) return *refusal_;
  if (phase_ != Phase::authorizing) return Allowed{};
  if (detached_ && detached_->is_outdated) return Undecided{};
  if (!chain_ && !detached_ && !is_host_granted()) {
    refusal_ = deferring(Deferring::all, parts_.info,
                         [&] { return decider(FlowKind::connection, parts_.info).admit(); });
    if (refusal_) {
      note_denied();
      return *refusal_;
    }
    chain_ = std::make_unique<Chain>(*admission_, parts_, static_cast<MessageGate&>(*this));
  }
  Outcome outcome = conclude(await<Step>([&] { return authorize_and_review(); }));
  if (std::holds_alternative<Allowed>(outcome)) {
    decider(parts_.kind, parts_.info).allow();
    phase_ = Phase::authorized;
    if (const auto& grant = parts_.info.grant(); grant && admission_->destination.addresses)
      granted_.emplace(admission_->destination).addresses = grant->addresses;
  }
  return outcome;
}

Outcome Driver::commit() {
  if (Outcome outcome = authorize(); !std::holds_alternative<Allowed>(outcome)) return outcome;
  if (phase_ == Phase::committed) return Allowed{};
  phase_ = Phase::committing;
  Outcome outcome = conclude(await<Step>([&] { return commit_and_review(); }));
  if (std::holds_alternative<Allowed>(outcome)) phase_ = Phase::committed;
  return outcome;
}

Attempt Driver::make_attempt(Body& body, std::size_t turn) const {
  if (phase_ != Phase::committed) throw std::logic_error("a call is sent that is not committed");
  const auto order = chain_->order_of_attempts();
  UpstreamRoute route = chain_->call().route;
  if (granted_ && route.destinations.data() == &admission_->destination)
    route.destinations = {&*granted_, 1};
  return {parts_.request, body, route, order[turn], turn + 1 == order.size()};
}

Outcome Driver::prepare(Attempt& attempt) {
  if (reevaluating_ && !refusal_) return Undecided{};
  // A reload may have taken away the place that the call would fail over to.
  if (std::exchange(destination_, &attempt.destination()) != &attempt.destination() &&
      reevaluation_ && !refusal_) {
    if (const auto refusal = check_revoked()) refuse(*refusal);
  }
  if (refusal_) return *refusal_;
  return conclude(await<Step>([&] { return chain_->prepare(attempt); }));
}

ResponseOutcome Driver::on_response(Attempt& attempt, Response& response, BodyPipe& body) {
  if (refusal_) return *refusal_;
  const auto step =
      await<ResponseStep>([&] { return chain_->on_response(attempt, response, body); });
  if (!step) return Undecided{};
  if (continues(*step)) return Allowed{};
  if (std::holds_alternative<TryNext>(*step)) return TryNext{};
  refuse(std::get<Refusal>(*step));
  return *refusal_;
}

void Driver::on_failure(const Attempt& attempt, const Refusal& failure) {
  wait_.reset();
  chain_->on_failure(attempt, failure);
}

std::optional<Refusal> Driver::check_request_trailers(Headers& trailers) const {
  if (chain_->call().route.rebuilds_head) trailers = {};
  for (const FilterFactory* filter : admission_->chain) {
    if (auto refusal = filter->check_request_trailers(trailers)) return refusal;
  }
  return std::nullopt;
}

void Driver::refuse(const Refusal& refusal) {
  if (refusal_) return;
  refusal_ = refusal;
  wait_.reset();
  uphold_denial();
  decider(parts_.kind, parts_.info).refuse(*refusal_);
  note_denied();
}

Reply Driver::format_error(const Refusal& refusal) {
  if (auto reply = chain_ ? chain_->format_error(refusal) : std::nullopt)
    return with_reason(std::move(*reply), refusal);
  return refusal_reply(parts_.request, {refusal, parts_.info.policy(), parts_.id});
}

}  // namespace postern
