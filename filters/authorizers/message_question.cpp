#include "filters/authorizers/message_question.hpp"

#include <utility>

#include "filters/decider.hpp"
#include "filters/enforce.hpp"

namespace postern::authorizers {

MessageQuestion::MessageQuestion(const Call& call, const Message& message, Refusal refusal,
                                 std::string topic)
    : refusal_(std::move(refusal)) {
  info_.operation = message.info.operation;
  Denial denial{Denial::Kind::exception, std::move(topic), refusal_};
  const Decider of_call(call.kind, &call.connection, call.info);
  of_call.set_deferring(Deferring::exceptions);
  if (is_deferred(call, info_, denial)) review_ = info_.denials().front().reviewer->make_review();
  of_call.set_deferring(Deferring::none);
}

MessageStep MessageQuestion::decide(const Call& call, Message& message) {
  if (!review_) return Close{refusal_};
  ReviewStep step = review_->decide({call, info_, &message, {}, true, true, false});
  if (auto* wait = std::get_if<Wait>(&step)) return std::move(*wait);
  if (auto* refusal = std::get_if<Refusal>(&step)) return Close{std::move(*refusal)};
  Decider(FlowKind::message, &call.connection, message.info, &call)
      .lift(std::get<RequestGrant>(std::move(step)));
  for (const AuditField& field : info_.fields()) message.info.set_field(field.name, field.value);
  call.exchange.report(message.info);
  return Continue{};
}

}  // namespace postern::authorizers
