// `ceiling`: policies that must allow a request too. Its refusals are no denials by the workload's
// policy, so no grant and no waiver lifts them.
#include <algorithm>
#include <iterator>
#include <list>

#include <fmt/core.h>

#include "filters/ceiling/rule_check.hpp"
#include "filters/enforce.hpp"

namespace postern {
namespace {

Refusal above_ceiling(std::string_view why) {
  return {Reason::above_ceiling, fmt::format("the ceiling does not allow this: {}", why)};
}

Result<Admission> admit_under(const Policy& ceiling, const Context& context) {
  const Authority& authority = context.admission.authority;
  auto admission = admit(ceiling, context.caller, authority);
  if (!admission) {
    return above_ceiling(admission.error().reason == Reason::host_not_allowed
                             ? fmt::format("it does not list {}", authority.text())
                             : admission.error().message);
  }
  for (const Endpoint* endpoint : admission->endpoints) {
    if (endpoint->is_opaque() && !endpoint->deny.empty())
      return above_ceiling(describe_dead(endpoint->deny.front()));
  }
  if (context.admission.mode == Admission::Mode::opaque && !admission->takes_any_bytes()) {
    return above_ceiling(
        fmt::format("it inspects {}, which the policy would relay unread", authority.text()));
  }
  return admission;
}

class Ceiling final : public Filter {
  AuthorizeStep authorize(const Call& call) override {
    while (authorized_ < call.workload.ceilings.size()) {
      if (checks_.size() == authorized_) {
        auto admission = admit_under(*call.workload.ceilings[authorized_], call);
        if (!admission) return admission.error();
        checks_.emplace_back(call, std::move(*admission), relabel);
      }
      Step step = checks_.back().authorize();
      if (std::holds_alternative<Refusal>(step)) note_refusal(call, checks_.back().call().info);
      if (!continues(step)) return step;
      for (const Denial& ask : checks_.back().asks()) {
        if (step = ask_person(call, ask.refusal, "ceiling:" + ask.detail); !continues(step))
          return step;
      }
      ++authorized_;
    }
    return Continue{};
  }

  static Refusal relabel(const Refusal& denial) { return above_ceiling(denial.message); }

  void note_refusal(const Call& call, const StreamInfo& judged) {
    has_refused_ = true;
    call.info.verdict = judged.verdict;
    if (call.info.operation.empty()) call.info.operation = judged.operation;
  }

  Step prepare(const Call& /*call*/, Attempt& attempt) override {
    for (auto check = std::next(checks_.begin(), prepared_); check != checks_.end(); ++check) {
      if (Step step = check->prepare(attempt); !continues(step)) return step;
      ++prepared_;
    }
    prepared_ = 0;
    return Continue{};
  }

  ResponseStep on_response(const Call& /*call*/, Attempt& attempt, Response& response,
                           BodyPipe& body) override {
    for (auto check = std::next(checks_.begin(), responded_); check != checks_.end(); ++check) {
      if (auto step = check->on_response(attempt, response, body); !continues(step)) return step;
      ++responded_;
    }
    responded_ = 0;
    return Continue{};
  }

  std::optional<Reply> format_error(const Call& /*call*/, const Refusal& refusal) override {
    return has_refused_ ? checks_.back().format_error(refusal) : std::nullopt;
  }

  MessageStep authorize_message(const Call& call, Message& message) override {
    for (RuleCheck& check : checks_) {
      if (MessageStep step = check.authorize_message(message); !continues(step)) return step;
      for (const Denial& ask : check.asks()) {
        Denial once{Denial::Kind::exception, "ceiling:" + ask.detail, ask.refusal};
        if (!is_deferred(call, message.info, once)) return Close{std::move(once.refusal)};
      }
    }
    return Continue{};
  }

  std::list<RuleCheck> checks_;  // One for each ceiling, as far as they have been asked.
  std::size_t authorized_ = 0;
  std::ptrdiff_t prepared_ = 0;
  std::ptrdiff_t responded_ = 0;
  bool has_refused_ = false;
};

class Factory final : public FilterFactory {
  // A filter that serves a host holds the places that it sends calls to against the ceiling.
  std::optional<Refusal> restrict_admission(AdmissionDraft draft) const override {
    const Context& context = draft.context;
    for (const auto& ceiling : context.workload.ceilings) {
      for (const Middleware* stage : ceiling->middlewares_for(context.admission.authority.host))
        draft.middlewares.push_back(stage);
      if (context.served_by != nullptr) continue;
      auto admission = admit_under(*ceiling, context);
      if (!admission) return admission.error();
      draft.address_rules.push_back(std::move(admission->addresses));
    }
    return std::nullopt;
  }

  bool has_part(const Context& context) const override {
    return !context.workload.ceilings.empty() && context.served_by == nullptr;
  }

  Step normalise(CallDraft draft) const override {
    for (const auto& ceiling : draft.call.workload.ceilings) {
      if (auto admission = admit_under(*ceiling, draft.call))
        RuleCheck::settle_target(draft, std::move(*admission));
    }
    return Continue{};
  }

  std::unique_ptr<Filter> make(const Call& /*call*/) const override {
    return std::make_unique<Ceiling>();
  }

  std::optional<Refusal> check_tunnel(const Context& context) const override {
    for (const auto& ceiling : context.workload.ceilings) {
      const auto admission = admit_under(*ceiling, context);
      if (admission && admission->takes_any_bytes()) continue;
      return above_ceiling(fmt::format("it inspects {}, and these bytes are not HTTP",
                                       context.admission.authority.text()));
    }
    return std::nullopt;
  }

  bool reads_messages(const Call& call) const override {
    return std::ranges::any_of(call.workload.ceilings, [&](const auto& ceiling) {
      const auto admission = admit_under(*ceiling, call);
      return admission && RuleCheck::reads_messages(call, *admission);
    });
  }
};

}  // namespace

const FilterFactory& ceiling_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
