#include <algorithm>
#include <ctime>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/credentials/secrets.hpp"
#include "filters/credentials/sigv4.hpp"
#include "filters/http/decoder.hpp"
#include "filters/inference/errors.hpp"
#include "filters/inference/mock.hpp"
#include "filters/inference/model_call.hpp"
#include "filters/inference/subscription.hpp"
#include "filters/inference/usage_event.hpp"
#include "filters/response_coding.hpp"

namespace postern::inference {
namespace {

using std::chrono::seconds;

constexpr seconds wait_for_running_calls{2};

bool may_go_to(const Credential& key, const Backend& backend, std::string_view path) {
  return key.bindings.empty() || std::ranges::any_of(key.bindings, [&](const Binding& binding) {
           return binding.fits(backend.authority) && binding.place.path.covers(path) &&
                  (backend.secure || binding.allows_plain_http);
         });
}

// The backend, or a gateway before it, gave up on a model that may still be working.
bool is_timeout(int status) { return status == 408 || status == 504 || status == 524; }

// Without `workloads`, all sources share one workload, and yet are no business of each other's.
class OwnCooldowns final : public Cooldowns {
 public:
  explicit OwnCooldowns(const Call& call)
      : all_(*call.state->parts.cooldowns),
        prefix_(call.workload.kind == Workload::Kind::only_one &&
                        call.snapshot.settings.project.empty()
                    ? call.caller.source.text() + " "
                    : "") {}

  std::optional<Cooldown> find(std::string_view key) override {
    return all_.find(prefix_ + std::string(key));
  }
  void begin(std::string_view key, Cooldown cooldown) override {
    all_.begin(prefix_ + std::string(key), cooldown);
  }

 private:
  Cooldowns& all_;
  std::string prefix_;
};

// Whether it is worth a client's own few retries.
bool passes_soon(const Refusal& refusal) {
  return refusal.reason == Reason::store_unavailable ||
         refusal.reason == Reason::authorizer_unavailable ||
         (refusal.reason == Reason::rate_limited && refusal.retry_after <= 60);
}

}  // namespace

// The routes' health says where a call goes first, and never whether it is allowed.
CommitStep Inference::commit(const Call& call) {
  if (order_.indexes.empty()) {
    Routes healthy = chosen_;
    skip_expired(healthy, *call.services.secrets);
    OwnCooldowns cooldowns(call);
    retry_after_ = order_by_health(healthy, model_, cooldowns);
    if (retry_after_) {
      status_ = 429;
      return Refusal{Reason::overloaded, "every backend for this call has asked to be tried later"};
    }
    for (const Route* route : healthy)
      order_.indexes.push_back(std::ranges::find(chosen_, route) - chosen_.begin());
    note_route(call, *healthy.front());
  }
  if (Step step = reserve_budget(call); !continues(step)) return step;
  return order_;
}

// It is asked again after its wait.
Step Inference::reserve_budget(const Call& call) {
  if (!operation_->spends_tokens) return Continue{};
  if (!tokens_) {
    tokens_.emplace(call, prompt_, !operation_->embeds());
    if (const Budget* budget = budget_of(call)) return tokens_->reserve(*budget);
  }
  if (const auto shortage = tokens_->shortage()) return refusal_for(call, *shortage);
  return Continue{};
}

Refusal Inference::refusal_for(const Call& call, const Budgets::Shortage& shortage) {
  using enum Budgets::Shortage::Of;
  if (shortage.of == storage)
    return {Reason::overloaded, "the budget is shared with another process, and cannot be saved"};
  if (shortage.of == store) {
    return {Reason::store_unavailable,
            "a budget applies, and cannot be counted at the moment; postern's log says why"};
  }
  const Budget& budget = *budget_of(call);
  const std::string owner = call.snapshot.settings.project.empty()
                                ? fmt::format("the workload '{}'", call.workload.name)
                                : "this project";
  is_worth_retrying_ = shortage.of == tokens_not_held;
  retry_after_ = is_worth_retrying_ ? wait_for_running_calls : shortage.until_renewal;
  if (is_worth_retrying_) {
    return Refusal{
        Reason::budget_exceeded,
        fmt::format("the calls that {} is making may spend the rest of its budget of {} tokens",
                    owner, budget.tokens)};
  }
  return Refusal{Reason::budget_exceeded,
                 fmt::format("{} has spent its budget of {} {}, which renews in {} s", owner,
                             shortage.of == calls ? budget.calls : budget.tokens,
                             shortage.of == calls ? "calls" : "tokens",
                             std::chrono::ceil<seconds>(shortage.until_renewal).count())};
}

// Once for each route. Without `read`, it reads the body if it has to.
Step Inference::plan_body(const Call& call, const Route& route, const WholeBody* read) {
  if (plans_.contains(&route)) return Continue{};
  const Edits edits = operation_->has_prompt()
                          ? edits_for(route, *operation_, prompt_, call.request.headers)
                          : Edits();
  const bool is_signed = route.key && route.key->is_aws();
  WholeBody own;
  if (read == nullptr && operation_->has_prompt() && (is_signed || !edits.empty())) {
    if (Step step = own.read(call, need_body()); !continues(step)) return step;
  }
  const std::string_view text = (read == nullptr ? own : *read).text();
  // Bedrock names the model in the path, so only removals change its body.
  plans_[&route] = {locate_edits(edits, text),
                    is_signed ? sigv4::sha256_hex(edited_text(prompt_.tools.removals, text)) : ""};
  return Continue{};
}

Step Inference::add_route_key(const Call& call, Attempt& attempt, const Route& route) {
  if (!route.key) return Continue{};
  const std::string_view path = cut(attempt.head().target, '?').first;
  if (!may_go_to(*route.key, route.backend, path)) {
    return Refusal{Reason::credential_misuse,
                   fmt::format("the key of the route '{}' is not bound to this path", route.name)};
  }
  std::shared_ptr<const SecretValue> value;
  if (Step step = use_secret(call, attempt, *route.key, value); !continues(step)) return step;
  if (!route.key->is_aws()) {
    if (!add_subscription(attempt.edit_head(), route, value->secret.reveal(), call))
      add_key(attempt.edit_head(), route.provider, value->secret.reveal());
    return Continue{};
  }
  sigv4::sign(attempt.edit_head(), *value, {route.region, "bedrock"}, plans_.at(&route).sha256, "",
              std::time(nullptr));
  return Continue{};
}

Step Inference::prepare(const Call& call, Attempt& attempt) {
  const Route& route = *chosen_[attempt.index()];
  note_route(call, route);
  if (route.backend.is_mock) return mock_reply(*operation_, prompt_, route.model_for(model_));

  if (Step step = plan_body(call, route, nullptr); !continues(step)) return step;
  attempt.edit_head() = head_for(route, *operation_, prompt_, route.model_for(model_), call);
  accept_only_decodable(attempt);
  if (Step step = add_route_key(call, attempt, route); !continues(step)) return step;
  if (!operation_->has_prompt()) return Continue{};
  decode_body(coding_of(call.request.headers).value_or(Coding::identity), attempt.body(),
              call.exchange);
  apply_edits(plans_.at(&route).splices, attempt);
  if (tokens_) tokens_->watch(attempt.body());
  return Continue{};
}

void Inference::on_failure(const Call& call, const Attempt& attempt, const Refusal& /*failure*/) {
  if (tokens_) tokens_->abandon();
  OwnCooldowns cooldowns(call);
  cool_down_route(*chosen_[attempt.index()], settings_.cooldown, cooldowns);
}

void Inference::meter(const Call& call, const Route& route, Response& response, BodyPipe& body) {
  TokenReservation::OnResponseId note_owner;
  if (operation_->api == ModelApi::openai_responses && prompt_.is_stored) {
    note_owner = [&call, &route](std::string_view id) {
      call.state->parts.responses->add(call.state->account, id, identity_of(route));
    };
  }
  tokens_->meter(response, body, std::move(note_owner));
  if (adds_usage(route, *operation_, prompt_)) drop_usage_event(response, body);
}

ResponseStep Inference::on_response(const Call& call, Attempt& attempt, Response& response,
                                    BodyPipe& body) {
  if (response.is_interim()) return Continue{};
  if (is_timeout(response.status) && tokens_) tokens_->abandon();
  if (response.status >= 300 && tokens_) tokens_->waive();
  if (response.status == 429 || response.status >= 500) {
    OwnCooldowns cooldowns(call);
    cool_down_model(*chosen_[attempt.index()], model_, response, settings_.cooldown, cooldowns);
    if (!attempt.is_last()) return TryNext{};
  }
  if (response.status >= 300 || !(tokens_ || lists_models())) return Continue{};
  if (auto refusal = decode_response(response, body, call.exchange)) return std::move(*refusal);
  if (tokens_) {
    meter(call, *chosen_[attempt.index()], response, body);
  } else {
    response.content_length.reset();
    response.headers.remove("etag");
    drop_digests(response.headers);
    merge_models(granted_, operation_->api, body);
  }
  return Continue{};
}

std::optional<Reply> Inference::format_error(const Call& call, const Refusal& refusal) {
  if (refusal.retry_after > 0) retry_after_ = seconds(refusal.retry_after);
  Reply reply = error_reply(call, operation_, refusal, status_.value_or(status_of(refusal.reason)),
                            retry_after_);
  Headers& headers = reply.head.headers;
  if (retry_after_)
    headers.add("Retry-After", std::to_string(std::chrono::ceil<seconds>(*retry_after_).count()));
  // A taint has overtaken a call that was allowed, and the next try finds a tolerant route.
  if (refusal.reason == Reason::tainted && !order_.indexes.empty()) {
    headers.add("x-should-retry", "true");
    return reply;
  }
  // The SDKs would otherwise try a spent budget twice more.
  if (is_denial(refusal.reason) && !is_worth_retrying_ && !passes_soon(refusal))
    headers.add("x-should-retry", "false");
  return reply;
}

}  // namespace postern::inference
