// A response from an entry with `taints` marks the workload before any of it is delivered. From
// then on, a request must be allowed by the entries that tolerate every taint, on their own.
#include "config/taints.hpp"

#include <algorithm>
#include <iterator>
#include <list>

#include <fmt/core.h>

#include "config/credential.hpp"
#include "filters/ceiling/rule_check.hpp"
#include "filters/login/token_request.hpp"
#include "filters/refusal_reply.hpp"
#include "filters/taints/held.hpp"
#include "policy/taint_set.hpp"

namespace postern {
namespace {

constexpr std::chrono::seconds taint_timeout{30};
constexpr std::size_t max_cause_bytes = 300;

Refusal store_is_down() {
  return {Reason::store_unavailable, "the store that has the workload's taints does not answer"};
}

std::vector<const Entry*> entries_tainting(const Call& call, const Policy& policy) {
  if (call.served_by != nullptr) return {};
  const bool has_path = call.kind != FlowKind::tunnel;
  return tainting_entries(
      policy, call.admission.authority,
      has_path ? std::optional<std::string_view>(call.request.target) : std::nullopt);
}

TaintSet names_given(const Call& call, const Policy& policy) {
  TaintSet names;
  for (const Entry* entry : entries_tainting(call, policy)) add_to(names, entry->taints);
  return names;
}

TaintSet names_given(const Call& call) {
  TaintSet names;
  for (const Policy* policy : policies_of(call.workload)) add_to(names, names_given(call, *policy));
  return names;
}

std::vector<Taint> taints_given(const Call& call) {
  const bool is_tunnel = call.kind == FlowKind::tunnel;
  std::vector<Taint> taints;
  for (const Policy* policy : policies_of(call.workload)) {
    for (const Entry* entry : entries_tainting(call, *policy)) {
      for (const std::string& name : entry->taints) {
        if (std::ranges::count(taints, name, &Taint::name) > 0) continue;
        taints.push_back({.name = name,
                          .request = format_id(call.id),
                          .entry = entry->key,
                          .binary = call.caller.binary,
                          .method = is_tunnel ? "" : call.request.method.substr(0, max_cause_bytes),
                          .host = call.admission.authority.host,
                          .port = call.admission.authority.port,
                          .path = call.target.path.substr(0, max_cause_bytes)});
      }
    }
  }
  return taints;
}

// The taints that one policy's entries must tolerate.
struct Requirement {
  const Policy* policy;
  TaintSet taints;
};

// The ceilings' come first, since nobody is asked about those.
std::vector<Requirement> requirements_of(const Call& call, const HeldTaints& held) {
  std::vector<Requirement> all;
  if (held.names().empty() || call.served_by != nullptr) return all;
  const Policy& own = *call.workload.policy;
  TaintSet of_own = held.names();
  for (const auto& ceiling : call.workload.ceilings) {
    if (TaintSet known = held.known_to(*ceiling); !known.empty())
      all.push_back({ceiling.get(), std::move(known)});
    // A policy that has never heard of a ceiling's taint can still read the place that gives it.
    of_own = without(of_own, without(names_given(call, *ceiling), own.named_taints()));
  }
  if (!of_own.empty()) all.push_back({&own, std::move(of_own)});
  return all;
}

std::optional<Admission> admit_under(const Requirement& requirement, const Call& call) {
  return admit_tolerant(*requirement.policy, call.caller, call.admission.authority,
                        requirement.taints);
}

// Whether only these endpoints have allowed the call so far, and have waived nothing.
bool was_judged_by(const Admission& tolerant, const Call& call) {
  const auto is_enforced = [](const Endpoint* one) {
    return one->enforcement == Enforcement::enforce;
  };
  return tolerant.endpoints == call.admission.endpoints && !call.connection.denial &&
         !call.workload.learn && !call.info.grant() && call.info.denials().empty() &&
         call.info.verdict.passes() && std::ranges::all_of(tolerant.endpoints, is_enforced);
}

// A REST rule allows no operation at a path that the policy reads as MCP, say. That must not
// change when the entry with the MCP endpoint closes.
bool is_read_otherwise(const Call& call, const Call& tolerant) {
  const Endpoint* own = call.selection.endpoint;
  if (own == nullptr || own->protocol == Protocol::rest || own->entry->key.empty()) return false;
  const Endpoint* other = tolerant.selection.endpoint;
  return other == nullptr || other->protocol != own->protocol;
}

// The reply of a login's token endpoint reaches the client without passing `on_response`.
bool is_token_request(const Call& call) {
  return std::ranges::any_of(call.workload.credentials, [&](const auto& grant) {
    const FromLogin* source = grant.second->login();
    return source != nullptr && login::is_token_server(*source, call.admission.authority) &&
           login::is_token_path(*source, call.request.target);
  });
}

class TaintFilter final : public Filter {
  AuthorizeStep authorize(const Call& call) override {
    if (!held_) {
      if (Step step = synchronize(call); !continues(step)) return step;
      held_ = HeldTaints::binding(call);
      requirements_ = requirements_of(call, *held_);
      note_held(call);
    }
    for (; met_ < requirements_.size(); ++met_) {
      const Requirement& requirement = requirements_[met_];
      Step step = check(call, requirement);
      auto* refusal = std::get_if<Refusal>(&step);
      if (refusal != nullptr && refusal->reason == Reason::tainted &&
          requirement.policy == call.workload.policy.get()) {
        if (is_checking_) checks_.pop_back();
        step = held_->refuse_or_ask(call, std::move(*refusal));
      }
      if (!continues(step)) return step;
      is_checking_ = false;
    }
    return Continue{};
  }

  static void note_held(const Call& call) {
    const HeldTaints held(call);
    if (!held.names().empty()) call.info.set_field("taints", held.names());
  }

  // Another replica may have delivered what this request holds. A flow that is authorized again
  // cannot wait, and need not: each piece of its upload has a round trip of its own.
  Step synchronize(const Call& call) {
    if (call.state == nullptr || call.state->parts.shared == nullptr ||
        call.services.dispatcher == &Dispatcher::without_waiting())
      return Continue{};
    if (!synchronized_) {
      synchronized_ = call.state->parts.shared->synchronize();
      body_then_ = {call.body.bytes.size(), call.body.is_whole};
    }
    if (!synchronized_) return Continue{};
    if (!synchronized_->is_done()) return Wait{synchronized_, taint_timeout, store_is_down()};
    return synchronized_->value() ? Step(Continue{}) : store_is_down();
  }

  Step check(const Call& call, const Requirement& requirement) {
    if (!is_checking_) {
      auto tolerant = admit_under(requirement, call);
      if (!tolerant) return refusal_for(call, requirement);
      if (was_judged_by(*tolerant, call)) return Continue{};
      checks_.emplace_back(call, std::move(*tolerant),
                           [this, &call, &requirement](const Refusal& /*denial*/) {
                             return refusal_for(call, requirement);
                           });
      is_checking_ = true;
    }
    Step step = checks_.back().authorize();
    if (continues(step) && requirement.policy == call.workload.policy.get() &&
        is_read_otherwise(call, checks_.back().call()))
      return refusal_for(call, requirement);
    return step;
  }

  Refusal refusal_for(const Call& call, const Requirement& requirement) const {
    const bool is_own = requirement.policy == call.workload.policy.get();
    const Endpoint* allowing = call.info.verdict.endpoint;
    const std::string what = call.kind == FlowKind::tunnel
                                 ? "a tunnel to " + call.admission.authority.text()
                                 : fmt::format("{} {} on {}", call.request.method, call.target.path,
                                               call.admission.authority.host);
    return held_->refusal(fmt::format("{} is not allowed by any entry{} that tolerates", what,
                                      is_own ? "" : " of the ceiling"),
                          requirement.taints,
                          is_own && allowing != nullptr ? allowing->entry->tolerates : TaintSet());
  }

  // More of the body may have been read since. If a taint has come, the call is authorized again.
  CommitStep commit(const Call& call) override {
    if (body_then_ != std::pair(call.body.bytes.size(), call.body.is_whole)) synchronized_.reset();
    if (Step step = synchronize(call); !continues(step)) return step;
    return is_token_request(call) ? give_taints(call) : Continue{};
  }

  Step prepare(const Call& /*call*/, Attempt& attempt) override {
    for (auto check = std::next(checks_.begin(), prepared_); check != checks_.end(); ++check) {
      if (Step step = check->prepare(attempt); !continues(step)) return step;
      ++prepared_;
    }
    prepared_ = 0;
    return Continue{};
  }

  ResponseStep on_response(const Call& call, Attempt& /*attempt*/, Response& /*response*/,
                           BodyPipe& /*body*/) override {
    Step step = give_taints(call);
    if (auto* wait = std::get_if<Wait>(&step)) return std::move(*wait);
    if (auto* refusal = std::get_if<Refusal>(&step)) return std::move(*refusal);
    return Continue{};
  }

  Step give_taints(const Call& call) {
    if (has_given_) return Continue{};
    if (!saved_) {
      auto taints = taints_given(call);
      if (taints.empty()) return Continue{};
      saved_ = call.state->parts.taints->add(std::move(taints));
    }
    if (saved_ && !saved_->is_done()) {
      return Wait{saved_,
                  taint_timeout,
                  {Reason::store_unavailable,
                   "the response is withheld, since saving its taint takes too long"}};
    }
    if (saved_ && saved_->value()) return *saved_->value();
    has_given_ = true;
    note_held(call);
    call.info.set_field("taints_given", names_given(call));
    return Continue{};
  }

  MessageStep authorize_message(const Call& /*call*/, Message& message) override {
    if (!held_->names().empty()) message.info.set_field("taints", held_->names());
    for (RuleCheck& check : checks_) {
      if (MessageStep step = check.authorize_message(message); !continues(step)) return step;
    }
    return Continue{};
  }

  Future<bool> synchronized_;
  std::pair<std::size_t, bool> body_then_;
  std::optional<HeldTaints> held_;
  std::vector<Requirement> requirements_;
  std::size_t met_ = 0;
  std::list<RuleCheck> checks_;
  bool is_checking_ = false;  // The last of those is for the requirement that is not met yet.
  std::ptrdiff_t prepared_ = 0;
  Future<std::optional<Refusal>> saved_;
  bool has_given_ = false;
};

class Factory final : public FilterFactory {
  bool has_part(const Context& context) const override {
    return names_taints(context.workload) || !HeldTaints(context).names().empty();
  }

  Step normalise(CallDraft draft) const override {
    const Call& call = draft.call;
    const HeldTaints held(call);
    if (held.names().empty()) return Continue{};
    call.info.set_field("taints", held.names());
    for (const Requirement& requirement : requirements_of(call, held)) {
      if (auto tolerant = admit_under(requirement, call))
        RuleCheck::settle_target(draft, std::move(*tolerant));
    }
    return Continue{};
  }

  std::unique_ptr<Filter> make(const Call& /*call*/) const override {
    return std::make_unique<TaintFilter>();
  }
  std::unique_ptr<Filter> make_for_tunnel(const Call& call) const override { return make(call); }

  // It reads nothing of a response, and must come before a filter whose refusal could quote one.
  ResponseStage response_stage() const override { return ResponseStage::before_masking; }

  // Whatever taints come, since this is settled at the handshake.
  bool reads_messages(const Call& call) const override {
    const auto may_judge = [&](const Endpoint* endpoint) {
      return endpoint->protocol == Protocol::websocket && !endpoint->entry->tolerates.empty() &&
             endpoint->path.selects(call.target.path);
    };
    return std::ranges::any_of(policies_of(call.workload), [&](const Policy* policy) {
      const auto admission = admit(*policy, call.caller, call.admission.authority);
      return admission && std::ranges::any_of(admission->endpoints, may_judge);
    });
  }

  // A response must not go on without its taints: after a reload that adds some, or `--clear`.
  std::optional<Refusal> check_revoked(const Call& running, const Call& newer,
                                       const Destination* /*destination*/) const override {
    if (!names_taints(newer.workload)) return std::nullopt;
    TaintSet missing = without(names_given(newer), HeldTaints(newer).names());
    if (std::ranges::count(running.info.fields(), "taints_given", &AuditField::name) == 0)
      missing = without(missing, names_given(running));
    if (missing.empty()) return std::nullopt;
    return Refusal{Reason::tainted,
                   fmt::format("this response gives the taint '{}', which the workload does not "
                               "have now; ask for it again",
                               missing.front())};
  }
};

}  // namespace

const FilterFactory& taints_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
