#include "filters/driver.hpp"

#include <algorithm>
#include <stdexcept>

#include "filters/refusal_reply.hpp"

namespace postern {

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

Outcome Driver::authorize() {
  if (refusal_) return *refusal_;
  if (phase_ != Phase::authorizing) return Allowed{};
  if (!chain_ && !is_host_granted()) {
    refusal_ = decider(FlowKind::connection, parts_.info).admit();
    if (refusal_) return *refusal_;
    chain_.emplace(*admission_, parts_, static_cast<MessageGate&>(*this));
  }
  Outcome outcome = conclude(await<Step>([&] { return chain_->authorize(); }));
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
  Outcome outcome = conclude(await<Step>([&] { return chain_->commit(); }));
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
  decider(parts_.kind, parts_.info).refuse(refusal);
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

MessageOutcome Driver::authorize_message(Message& message) {
  if (refusal_) return conclude(message, Close{*refusal_, CloseCode::service_restart});
  if (!message_) message_ = PendingMessage{};
  if (message_->is_authorized) return Allowed{};
  auto outcome = conclude(message, await<MessageStep>([&] {
                            return latest_chain().authorize_message(message, message_->cursor);
                          }));
  if (std::holds_alternative<Allowed>(outcome)) {
    decider(FlowKind::message, message.info).allow();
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
