#include "filters/driver.hpp"

#include <algorithm>
#include <stdexcept>

#include "filters/refusal_reply.hpp"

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

// The same request under a newer admission, on copies, with nothing to wait for. If it is allowed,
// its chain authorizes the later messages.
struct Driver::Reevaluation {
  Reevaluation(std::shared_ptr<const ConnectionAdmission> newer, const CallParts& running)
      : request(running.request),
        body(running.body),
        driver(std::move(newer),
               {request, body, info, services, running.exchange, running.id, running.kind}) {}

  Request request;
  BufferedBody body;
  StreamInfo info;
  Services services;
  Driver driver;
};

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
  chain_.reset();
}

Decider Driver::decider(FlowKind kind, StreamInfo& info) const {
  return {kind, admission_.get(), info, call()};
}

// The first answer that is no Wait. Nothing while one is under way.
template <class Answer, class Ask>
std::optional<Answer> Driver::await(const Ask& ask) {
  while (true) {
    if (wait_ && !wait_->future->is_done()) {
      if (parts_.exchange.now() < wait_->deadline) return std::nullopt;
      Refusal late = std::move(wait_->if_late);
      wait_.reset();
      if constexpr (std::is_same_v<Answer, MessageStep>) {
        return Close{std::move(late), CloseCode::try_again_later};
      } else {
        return Answer(std::move(late));
      }
    }
    wait_.reset();
    Answer answer = ask();
    auto* wait = std::get_if<Wait>(&answer);
    if (wait == nullptr) return answer;
    wait_.emplace(std::move(*wait), parts_.exchange);
  }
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

// A grant is for a request, so that is read before the denial of its host is reviewed. Without a
// grant, the reading leaves no trace.
bool Driver::is_host_granted() {
  if (!admission_->denial || !admission_->admission || parts_.kind == FlowKind::tunnel)
    return false;
  Request as_sent = parts_.request;
  StreamInfo before = parts_.info;
  chain_.emplace(*admission_, parts_, static_cast<MessageGate&>(*this));
  if (continues(chain_->normalise()) &&
      decider(FlowKind::connection, parts_.info).grants(*admission_->denial))
    return true;
  chain_.reset();
  parts_.request = std::move(as_sent);
  parts_.info = std::move(before);
  return false;
}

template <class Ask>
auto Driver::deferring(Deferring which, StreamInfo& info, const Ask& ask) {
  const Decider of_call(parts_.kind, admission_.get(), info);
  of_call.set_deferring(which);
  auto answer = ask();
  of_call.set_deferring(Deferring::none);
  return answer;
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
  Step step = deferring(Deferring::all, parts_.info, [&] { return chain_->authorize(); });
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

Outcome Driver::authorize() {
  if (refusal_) return *refusal_;
  if (phase_ != Phase::authorizing) return Allowed{};
  if (!chain_ && !is_host_granted()) {
    refusal_ = deferring(Deferring::all, parts_.info,
                         [&] { return decider(FlowKind::connection, parts_.info).admit(); });
    if (refusal_) {
      note_denied();
      return *refusal_;
    }
    chain_.emplace(*admission_, parts_, static_cast<MessageGate&>(*this));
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

const ConnectionAdmission& Driver::latest_admission() const {
  return reevaluation_ ? reevaluation_->driver.admission() : *admission_;
}

Chain& Driver::latest_chain() { return reevaluation_ ? *reevaluation_->driver.chain_ : *chain_; }

std::optional<Refusal> Driver::reauthorize(std::shared_ptr<const ConnectionAdmission> newer) {
  if (refusal_) return refusal_;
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
  reevaluation_ = std::make_unique<Reevaluation>(std::move(newer), parts_);
  if (const auto refusal = reevaluate()) refuse(*refusal);
  return refusal_;
}

std::optional<Refusal> Driver::reevaluate() {
  Driver& newer = reevaluation_->driver;
  const Outcome outcome = newer.authorize();
  reevaluation_->body.bytes = std::string();
  newer.wait_.reset();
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

bool Driver::are_read() const {
  return std::ranges::any_of(admission_->chain, [&](const FilterFactory* filter) {
    return filter->reads_messages(*call());
  });
}

void Driver::refuse(Message& message, Refusal why) {
  decider(FlowKind::message, message.info).refuse(why);
}

MessageOutcome Driver::conclude(Message& message, std::optional<MessageStep> step) {
  if (!step) return Undecided{};
  if (continues(*step)) return Allowed{};
  message_.reset();
  if (auto* reply = std::get_if<TextReply>(&*step)) {
    refuse(message, reply->why);
    return std::move(*reply);
  }
  refuse(message, std::get<Close>(*step).why);
  return std::get<Close>(std::move(*step));
}

MessageStep Driver::authorize_and_review(Message& message) {
  Chain& chain = latest_chain();
  MessageStep step = deferring(Deferring::all, chain.call().info,
                               [&] { return chain.authorize_message(message, message_->cursor); });
  if (!continues(step) || !message.info.awaits_review()) return step;
  auto& review = message_->review;
  if (!review) review = message.info.denials().front().reviewer->make_review();
  ReviewStep reviewed =
      review->decide({chain.call(), message.info, &message, {}, parts_.is_live, true, false});
  if (auto* wait = std::get_if<Wait>(&reviewed)) {
    // The filter must word the refusal, so the review is asked again when its time is up.
    message_->is_held = true;
    return std::move(*wait);
  }
  if (auto* grant = std::get_if<RequestGrant>(&reviewed)) {
    decider(FlowKind::message, message.info).lift(std::move(*grant));
    return Continue{};
  }
  const Refusal& ruling = std::get<Refusal>(reviewed);
  decider(FlowKind::message, message.info).uphold(ruling);
  Chain::MessageCursor again{.is_normalised = true};
  step = chain.authorize_message(message, again);
  return std::holds_alternative<TextReply>(step) ? std::move(step) : MessageStep(Close{ruling});
}

MessageOutcome Driver::authorize_message(Message& message) {
  if (refusal_) return conclude(message, Close{*refusal_, CloseCode::service_restart});
  if (!message_) message_ = PendingMessage{};
  if (message_->is_authorized) return Allowed{};
  if (message_->is_held && wait_ && parts_.exchange.now() >= wait_->deadline) wait_.reset();
  auto outcome =
      conclude(message, await<MessageStep>([&] { return authorize_and_review(message); }));
  if (std::holds_alternative<Allowed>(outcome)) {
    decider(FlowKind::message, message.info).allow();
    if (message.info.grant()) parts_.exchange.report(message.info);
    *message_ = {.is_authorized = true};
  }
  return outcome;
}

MessageOutcome Driver::submit(Message& message) {
  MessageOutcome outcome = authorize_message(message);
  if (!std::holds_alternative<Allowed>(outcome)) return outcome;
  outcome = conclude(message, await<MessageStep>([&] {
                       return chain_->prepare_message(message, message_->cursor,
                                                      message_->authorized_text);
                     }));
  if (!std::holds_alternative<Allowed>(outcome)) return outcome;
  PendingMessage prepared = *std::exchange(message_, std::nullopt);
  if (!prepared.is_stale) return Allowed{};

  // It has waited through a reload, and goes on only if the newer chain takes it as it is.
  const std::string text = std::move(prepared.authorized_text).value_or(message.text);
  Message again{message.is_text, text};
  Chain::MessageCursor cursor;
  MessageStep step = latest_chain().authorize_message(again, cursor);
  if (const auto* wait = std::get_if<Wait>(&step)) wait->future->abandon();
  if (std::holds_alternative<Wait>(step) || (continues(step) && again.text != text)) {
    step = Close{{Reason::no_rule_matched, "the policy changed while the message was waiting"},
                 CloseCode::service_restart};
  }
  return conclude(message, std::move(step));
}

}  // namespace postern
