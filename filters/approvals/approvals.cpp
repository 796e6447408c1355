// Reviews a flow that only lacks a grant: lets it pass if it has one, and otherwise asks a person.
#include <algorithm>
#include <random>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/approvals/question.hpp"
#include "filters/approvals/reading.hpp"
#include "filters/approvals/state.hpp"
#include "filters/credentials/binding.hpp"
#include "filters/decider.hpp"
#include "policy/quiet.hpp"

namespace postern {

const FilterFactory& approvals_filter();

namespace approvals {
namespace {

// The most of a body that is read so that an answer can be bound to it.
constexpr std::size_t max_refused_body_bytes = Endpoint::default_max_body_bytes;
constexpr std::size_t max_asked_body_bytes = std::size_t{32} << 20;
constexpr std::chrono::seconds spend_timeout{10};

bool is_unlisted(const ConnectionAdmission& admission) {
  return admission.denial && admission.denial->reason == Reason::host_not_allowed;
}

// A grant opens no address that the policy does not, so at a new host only public ones.
AddressRule addresses_for(const ConnectionAdmission& admission) {
  return is_unlisted(admission) ? AddressRule{} : admission.admission->addresses;
}

bool has_closed_address(const ConnectionAdmission& admission) {
  if (!admission.destination.addresses) return false;
  const Authority& authority = admission.destination.authority;
  return authority.host == "localhost" || authority.host.ends_with(".localhost") ||
         (is_unlisted(admission) && is_host_alias(authority.host)) ||
         addresses_for(admission).check_unresolved(authority);
}

// Any of them could go in, with this request or with the next under the same grant.
std::vector<std::string> credentials_for(const Call& call) {
  std::vector<std::string> names;
  if (call.route.credentials == UpstreamRoute::Credentials::of_route) {
    if (const auto route = call.info.text_of("route"); !route.empty())
      names.push_back(fmt::format("the key of the route {}", route));
  } else if (call.kind != FlowKind::tunnel) {
    for (const Grant& grant : call.workload.credentials) {
      if (reach_of(grant, call) == Reach::here) names.push_back(grant.first);
    }
  }
  return names;
}

std::uint64_t random_number() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>(1)(device);
}

class PersonsReview final : public Review {
  // What the grants make of a flow's denials.
  struct Cover {
    std::set<std::string> grants;
    std::set<std::string> to_spend;
    const Denial* first_left = nullptr;
  };

  ReviewStep decide(const ReviewedFlow& flow) override {
    Approvals& store = *flow.call.state->parts.approvals;
    if (!spender_) spender_ = flow.message == nullptr ? flow.call.id : random_number();
    if (is_reading_ && !flow.call.body.is_whole) {
      if (const auto need = body_to_read(flow)) return *need;
    }
    if (!reading_ || !reading_->is_of(flow)) reading_.emplace(flow);
    const Operations* read = reading_->result(flow);
    if (read == nullptr) return reading_->wait(flow);
    while (true) {
      const std::uint64_t version = store.version();
      Question question = describe(flow, *read);
      Cover cover = find_cover(store, flow, question);
      if (cover.first_left == nullptr) return pass(store, flow, cover);
      const Refusal& refusal = cover.first_left->refusal;
      if (!flow.is_live && depends_on_body(store, flow, question))
        return NeedBody{max_asked_body_bytes, ""};
      if (!flow.is_live) return refusal;
      const bool is_silent = is_never_asked(flow, question, refusal);
      if (is_silent && !store.has_grants_at(flow.call.admission.authority, question.binary))
        return refusal;
      if (const auto need = question.can_be_once() ? std::nullopt : body_to_read(flow)) {
        is_reading_ = true;
        return *need;
      }
      if (is_silent) return refusal;
      if (auto step = ask(store, flow, std::move(question), refusal, version))
        return std::move(*step);
    }
  }

  Cover find_cover(const Approvals& store, const ReviewedFlow& flow,
                   const Question& question) const {
    auto grants = store.grants_at(question.host, question.path);
    // One that has cost nothing, or has been paid for, comes before one that would be spent.
    std::ranges::partition(grants, [](const Approvals::SharedAnswer& grant) {
      return grant->kind != Answer::Kind::once || grant->is_spent;
    });
    Cover cover;
    for (std::size_t index = 0; index < question.topics.size(); ++index) {
      const std::string& topic = question.topics[index];
      const auto found = std::ranges::find_if(grants, [&](const Approvals::SharedAnswer& grant) {
        if (!grant->is_spent) return !tried_.contains(grant->id) && grant->lifts(question, topic);
        return grant->spent_by == spender_ &&
               (std::ranges::count(grant->topics, topic) > 0 || grant->lifts(question, topic));
      });
      if (found == grants.end()) {
        if (cover.first_left == nullptr) cover.first_left = &flow.info.denials()[index];
        continue;
      }
      const Answer& grant = **found;
      cover.grants.insert(grant.id);
      const bool leads_up_to_it = question.is_prelude && grant.scopes.empty();
      if (grant.kind == Answer::Kind::once && !grant.is_spent && !leads_up_to_it)
        cover.to_spend.insert(grant.id);
    }
    return cover;
  }

  // After a reload, a costly request is first judged by its head alone.
  static bool depends_on_body(const Approvals& store, const ReviewedFlow& flow,
                              const Question& question) {
    const Call& call = flow.call;
    if (call.kind == FlowKind::tunnel || call.body.is_whole || !call.body.bytes.empty())
      return false;
    const auto reads_body = [](const Approvals::SharedAnswer& grant) {
      const auto names_operations = [](const Scope& scope) { return !scope.operations.empty(); };
      return !grant->is_spent &&
             (grant->scopes.empty() || std::ranges::any_of(grant->scopes, names_operations));
    };
    return std::ranges::any_of(store.grants_at(question.host, question.path), reads_body);
  }

  // After a wait for the spending, the grants are looked up again: only one caller finds its own.
  ReviewStep pass(Approvals& store, const ReviewedFlow& flow, const Cover& cover) {
    const Call& call = flow.call;
    if (flow.is_live && flow.is_final && !cover.to_spend.empty()) {
      tried_.insert(cover.to_spend.begin(), cover.to_spend.end());
      auto spent =
          call.services.dispatcher->offload([&store, ids = cover.to_spend, by = *spender_] {
            for (const std::string& id : ids) store.spend(id, by);
          });
      return Wait{std::move(spent),
                  spend_timeout,
                  {Reason::overloaded, "the use of a grant could not be saved in time"}};
    }
    flow.info.set_field("grant", join({cover.grants.begin(), cover.grants.end()}, ","));
    return RequestGrant{&approvals_filter(),
                        call.connection.denial ? nullptr : flow.info.verdict.endpoint,
                        addresses_for(call.connection)};
  }

  static bool is_never_asked(const ReviewedFlow& flow, const Question& question,
                             const Refusal& refusal) {
    // git's empty push gets a reply with which the real one follows.
    if (question.is_prelude && question.method == "POST" && !flow.call.connection.denial)
      return true;
    return question.push.empty() && is_quiet(*flow.call.workload.policy,
                                             {name_of(refusal.reason), question.binary,
                                              question.host, question.path, flow.info.operation});
  }

  static std::optional<NeedBody> body_to_read(const ReviewedFlow& flow) {
    const Call& call = flow.call;
    const auto is_expected = [](const Denial& denial) {
      return denial.prospect != Prospect::question || denial.kind == Denial::Kind::ask ||
             denial.kind == Denial::Kind::exception;
    };
    // A client that asks first is spared an upload that nobody is waiting to allow.
    const bool may_pass = std::ranges::any_of(flow.info.denials(), is_expected);
    const std::size_t limit = may_pass ? max_asked_body_bytes : max_refused_body_bytes;
    if (!flow.may_read || call.kind == FlowKind::tunnel || call.body.is_whole ||
        (!may_pass && call.request.headers.has("expect")) ||
        std::max<std::uint64_t>(call.request.content_length.value_or(0), call.body.bytes.size()) >
            limit)
      return std::nullopt;
    // A body of unknown length may turn out too long, which is no reason to refuse it.
    if (!call.request.content_length) return NeedBody{limit + 1, "", true};
    return NeedBody{std::max<std::size_t>(*call.request.content_length, max_refused_body_bytes),
                    ""};
  }

  // Nothing if an answer has come meanwhile.
  std::optional<ReviewStep> ask(Approvals& store, const ReviewedFlow& flow, Question question,
                                Refusal refusal, std::uint64_t version) {
    const Call& call = flow.call;
    const ApprovalSettings& settings = approval_settings(call.snapshot.settings);
    question.credentials = credentials_for(call);
    question.reason = name_of(refusal.reason);
    question.message = printable(refusal.message.substr(0, 1000));
    add_scopes(call, question);
    if (!question.can_be_once() && !question.can_be_timed()) return refusal;
    complete(call, question);
    const auto asked = store.ask(question, held_until_.has_value(), version, settings);
    if (!asked) return std::nullopt;
    if (asked->denial) {
      const std::string& reason = asked->denial->reason;
      return Refusal{Reason::approval_denied,
                     fmt::format("a person has refused this request, so do not try it again{}{}",
                                 reason.empty() ? "" : ": ", reason)};
    }
    refusal.approval = asked->id;
    if (!held_until_) held_until_ = call.exchange.now() + settings.hold;
    const auto left = std::chrono::ceil<Duration>(*held_until_ - call.exchange.now());
    if (asked->id.empty() || left <= Duration() || !store.is_watched()) return refusal;
    auto answered = store.wait(asked->id, now() + left, true, version);
    if (!answered) return refusal;
    return Wait{std::move(answered), left, std::move(refusal)};
  }

  std::optional<Reading> reading_;
  std::optional<std::uint64_t> spender_;
  std::set<std::string> tried_;  // The grants that it has tried to spend.
  std::optional<std::chrono::steady_clock::time_point> held_until_;
  bool is_reading_ = false;
};

const Approvals* store_of(const ConnectionAdmission& admission) {
  return admission.state == nullptr ? nullptr : admission.state->parts.approvals;
}

class Factory final : public FilterFactory {
  bool has_part(const Context& /*context*/) const override { return false; }

  Prospect defers(const RefusedFlow& flow) const override {
    const ConnectionAdmission& admission = flow.admission;
    const ApprovalSettings& settings = approval_settings(admission.snapshot->settings);
    const Approvals* store = store_of(admission);
    if (store == nullptr || !settings.is_on || has_closed_address(admission)) return Prospect::none;
    // Where nothing is read, a grant either is for the tunnel or is of no account.
    if (admission.admission->mode != Admission::Mode::opaque && holds_grants(admission))
      return Prospect::grant;
    return settings.hold > Duration() && store->is_watched() ? Prospect::hold : Prospect::question;
  }

  bool holds_grants(const ConnectionAdmission& admission) const override {
    const Approvals* store = store_of(admission);
    return store != nullptr &&
           store->has_grants_at(admission.destination.authority, admission.caller.binary);
  }

  std::unique_ptr<Review> make_review() const override { return std::make_unique<PersonsReview>(); }
};

}  // namespace
}  // namespace approvals

const FilterFactory& approvals_filter() {
  static const approvals::Factory factory;
  return factory;
}

}  // namespace postern
