// How the driver takes the messages of an upgraded connection through the chain.
#include <algorithm>

#include "filters/driver_internals.hpp"

namespace postern {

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

// The running chain is in use on the worker, so a costly message is judged by a copy of the call.
MessageStep Driver::authorize_in_chain(Message& message, PendingMessage& pending) {
  using Judged = std::optional<std::pair<MessageStep, Message>>;
  if (pending.is_judged) return Continue{};
  if (const auto returned = std::exchange(pending.detached, nullptr)) {
    if (Judged judged = returned->take()) {
      pending.is_judged = true;
      message = std::move(judged->second);
      return std::move(judged->first);
    }
  } else if (pending.cursor.next == 0 && must_leave_worker(message.text.size())) {
    auto copy = std::make_shared<Reevaluation>(
        reevaluation_ ? reevaluation_->driver.admission_ : admission_, parts_, parts_.body,
        detached_exchange());
    pending.detached = std::make_unique<Computation<Judged>>(
        parts_.exchange, working_bytes(message.text.size()),
        [copy = std::move(copy), own = message, cursor = pending.cursor]() mutable -> Judged {
          if (!std::holds_alternative<Allowed>(copy->run())) return std::nullopt;
          MessageStep step = copy->driver.deferring(Deferring::all, copy->info, [&] {
            return copy->driver.chain_->authorize_message(own, cursor);
          });
          const auto* wait = std::get_if<Wait>(&step);
          if (wait == nullptr) return std::pair(std::move(step), std::move(own));
          wait->future->abandon();
          return std::nullopt;
        });
    return pending.detached->wait();
  }
  return latest_chain().authorize_message(message, pending.cursor);
}

MessageStep Driver::authorize_and_review(Message& message) {
  Chain& chain = latest_chain();
  MessageStep step = deferring(Deferring::all, chain.call().info,
                               [&] { return authorize_in_chain(message, *message_); });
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
  if (parts_.is_live && message.text.size() > max_cheap_bytes) {
    *message_ = {.cursor = {.is_normalised = true}};
    return authorize_in_chain(message, *message_);
  }
  Chain::MessageCursor again{.is_normalised = true};
  step = chain.authorize_message(message, again);
  return std::holds_alternative<TextReply>(step) ? std::move(step) : MessageStep(Close{ruling});
}

MessageOutcome Driver::authorize_message(Message& message) {
  if (refusal_) return conclude(message, Close{*refusal_, CloseCode::service_restart});
  if (reevaluating_) return Undecided{};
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
