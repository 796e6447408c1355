#include "filters/ceiling/rule_check.hpp"

#include <array>
#include <utility>

#include "filters/decider.hpp"
#include "filters/upgrade/messages.hpp"

namespace postern {

const FilterFactory& normalise_filter();
const FilterFactory& git_filter();
const FilterFactory& rest_filter();
const FilterFactory& websocket_filter();
const FilterFactory& graphql_filter();
const FilterFactory& jsonrpc_filter();
const FilterFactory& mcp_filter();
const FilterFactory& form_filter();

namespace {

// Lets the other rules have their say after an ask rule.
class AskCollector final : public FilterFactory {
  bool has_part(const Context& /*context*/) const override { return false; }
  Prospect defers(const RefusedFlow& flow) const override {
    return flow.refusal.reason == Reason::approval_required ? Prospect::question : Prospect::none;
  }
};

// Every filter that holds a request to an endpoint's rules, in the chain's order.
FilterFactories rule_filters() {
  static const AskCollector collector;
  static const auto factories = std::to_array<const FilterFactory*>(
      {&normalise_filter(), &collector, &git_filter(), &rest_filter(), &websocket_filter(),
       &graphql_filter(), &jsonrpc_filter(), &mcp_filter(), &form_filter()});
  return factories;
}

}  // namespace

// A long form is judged while it is sent.
class RuleCheck::WatchedUpload final : public Body {
 public:
  WatchedUpload(Body& source, const RuleCheck& check) : source_(source), check_(check) {}

  Result<Piece> take() override {
    auto piece = source_.take();
    const StreamInfo& info = check_.info_;
    if (info.refusal()) return check_.relabel_(*info.refusal());
    if (!piece && !info.verdict.passes()) return check_.relabel_(piece.error());
    return piece;
  }

 private:
  Body& source_;
  const RuleCheck& check_;
};

RuleCheck::RuleCheck(const Call& call, Admission other, Relabel relabel)
    : own_(call),
      request_(call.request),
      admission_(call.connection, std::move(other), rule_filters()),
      chain_(admission_, parts(), call.messages),
      relabel_(std::move(relabel)) {}

// None of its filters rewrites a body, so that is shared and not copied.
CallParts RuleCheck::parts() {
  return {
      request_, const_cast<BufferedBody&>(own_.body), info_, own_.services, own_.exchange, own_.id,
      own_.kind};
}

// The call's parts move when it is authorized on another thread.
Chain& RuleCheck::chain() {
  if (&chain_.call().body != &own_.body || &chain_.call().exchange != &own_.exchange ||
      &chain_.call().services != &own_.services || &chain_.call().messages != &own_.messages)
    chain_.rebind(parts(), own_.messages);
  return chain_;
}

void RuleCheck::set_deferring(Deferring which) {
  Decider(own_.kind, &admission_, info_).set_deferring(which);
}

void RuleCheck::settle_target(CallDraft draft, Admission other) {
  if (other.mode != Admission::Mode::inspected) return;
  const auto target = Target::parse(draft.request.target);
  if (!target || (!target->is_ambiguous && !target->literal_path)) return;
  RuleCheck check(draft.call, std::move(other), {});
  if (continues(check.chain_.normalise())) draft.request.target = check.request_.target;
}

bool RuleCheck::reads_messages(const Call& call, const Admission& other) {
  if (!other.has(Protocol::websocket)) return false;
  RuleCheck check(call, other, {});
  return !continues(check.chain_.normalise()) || selects_websocket(check.call());
}

// What audit mode has let pass is noted in the info.
Step RuleCheck::enforced(Step step) const {
  if (info_.refusal()) return relabel_(*info_.refusal());
  const auto* refusal = std::get_if<Refusal>(&step);
  if (refusal != nullptr && is_denial(refusal->reason)) return relabel_(*refusal);
  return step;
}

Step RuleCheck::authorize() {
  set_deferring(Deferring::all);
  Step step = enforced(chain().authorize());
  set_deferring(Deferring::none);
  asks_ = info_.denials();
  return step;
}

Step RuleCheck::prepare(Attempt& attempt) {
  const Body* before = &attempt.body().output();
  Step step = enforced(chain().prepare(attempt));
  if (&attempt.body().output() != before) attempt.body().add<WatchedUpload>(*this);
  return step;
}

MessageStep RuleCheck::authorize_message(const Message& message) {
  asks_.clear();
  if (!selects_websocket(call())) return Continue{};
  if (auto close = check_message_size(call(), message.text.size())) return std::move(*close);
  if (!message_) {
    message_ = {message.is_text, message.text, info_for_message(call(), message.is_text)};
    cursor_ = {};
  }
  set_deferring(Deferring::all);
  MessageStep step = chain().authorize_message(*message_, cursor_);
  set_deferring(Deferring::none);
  if (std::holds_alternative<Wait>(step)) return step;
  std::optional<Refusal> denial = message_->info.refusal();
  asks_ = message_->info.denials();
  message_.reset();
  if (const auto* close = std::get_if<Close>(&step)) denial = close->why;
  if (const auto* reply = std::get_if<TextReply>(&step)) denial = reply->why;
  if (!denial) return Continue{};
  return Close{relabel_(*denial)};
}

}  // namespace postern
