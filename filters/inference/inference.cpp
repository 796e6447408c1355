// Sends a model call to the backends that the operator has chosen, and counts what it costs.
#include <algorithm>
#include <ctime>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/credentials/secrets.hpp"
#include "filters/credentials/sigv4.hpp"
#include "filters/enforce.hpp"
#include "filters/http/decoder.hpp"
#include "filters/http/escape.hpp"
#include "filters/inference/errors.hpp"
#include "filters/inference/failover.hpp"
#include "filters/inference/mock.hpp"
#include "filters/inference/models.hpp"
#include "filters/inference/open_routes.hpp"
#include "filters/inference/rewrite.hpp"
#include "filters/inference/subscription.hpp"
#include "filters/inference/token_reservation.hpp"
#include "filters/inference/tool_types.hpp"
#include "filters/inference/usage_event.hpp"
#include "filters/response_coding.hpp"
#include "filters/whole_body.hpp"

namespace postern {
namespace inference {
namespace {

using std::chrono::seconds;

constexpr std::size_t max_model_bytes = 2048;  // Bedrock's longest ARN.
constexpr seconds wait_for_running_calls{2};

Refusal not_allowed(std::string message) {
  return {Reason::inference_not_allowed, std::move(message)};
}

Routes routes_of(const Workload& workload, const InferenceSettings& settings) {
  Routes routes;
  for (const Route& route : settings.routes) {
    if (workload.kind == Workload::Kind::only_one || workload.routes.contains(route.name))
      routes.push_back(&route);
  }
  return routes;
}

bool may_go_to(const Credential& key, const Backend& backend, std::string_view path) {
  return key.bindings.empty() || std::ranges::any_of(key.bindings, [&](const Binding& binding) {
           return binding.fits(backend.authority) && binding.place.path.covers(path) &&
                  (backend.secure || binding.allows_plain_http);
         });
}

// A response is kept by one backend, and a route's name alone does not say which.
std::string identity_of(const Route& route) {
  return fmt::format("{} {}{}", route.name, route.backend.authority.text(), route.backend.path);
}

// The backend, or a gateway before it, gave up on a model that may still be working.
bool is_timeout(int status) { return status == 408 || status == 504 || status == 524; }

// The workload's own, or else that of `inference`. Null for none.
const Budget* budget_of(const Call& call) {
  const auto& common = call.snapshot.settings.inference->budget;
  return call.workload.budget ? call.workload.budget.get() : common ? &*common : nullptr;
}

// Whether it is worth a client's own few retries.
bool passes_soon(const Refusal& refusal) {
  return refusal.reason == Reason::store_unavailable ||
         refusal.reason == Reason::authorizer_unavailable ||
         (refusal.reason == Reason::rate_limited && refusal.retry_after <= 60);
}

class Inference final : public Filter {
 public:
  explicit Inference(const InferenceSettings& settings) : settings_(settings) {}

 private:
  AuthorizeStep authorize(const Call& call) override;
  void describe(const Call& call, ParsedOperation& operation) const override;
  CommitStep commit(const Call& call) override;
  Step prepare(const Call& call, Attempt& attempt) override;
  void on_failure(const Call& call, const Attempt& attempt, const Refusal& failure) override;
  ResponseStep on_response(const Call& call, Attempt& attempt, Response& response,
                           BodyPipe& body) override;
  std::optional<Reply> format_error(const Call& call, const Refusal& refusal) override;

  AuthorizeStep authorize_discovery(const Call& call);
  AuthorizeStep authorize_call(const Call& call);
  AuthorizeStep authorize_stored_response(const Call& call);
  std::optional<Refusal> judge_prompt(const Call& call) const;
  std::optional<Refusal> read_call(const Call& call, std::string_view body, const ToolRules& tools);
  bool defer_tools(const Call& call, std::string_view body, const Refusal& refusal);
  std::optional<Refusal> choose_routes(const ToolRules& tools);
  bool keep_route_of(const Call& call, std::string_view response_id);
  AuthorizeStep reroute(const Call& call);
  void note_route(const Call& call, const Route& route) const;
  Step reserve_budget(const Call& call);
  Refusal refusal_for(const Call& call, const Budgets::Shortage& shortage);
  Step edit_body(const Call& call, Attempt& attempt, const Route& route);
  void meter(const Call& call, const Route& route, Response& response, BodyPipe& body);
  Step add_route_key(const Call& call, Attempt& attempt, const Route& route);
  NeedBody need_body() const { return {settings_.max_body_bytes, "inference.max_body_bytes"}; }
  bool lists_models() const { return operation_->lists_models(); }

  const InferenceSettings& settings_;
  std::optional<Operation> operation_;
  std::optional<OpenRoutes> open_;
  Prompt prompt_;
  std::string model_;  // As it was requested.
  Routes granted_;
  Routes chosen_;
  std::vector<Destination> destinations_;  // One for each of those.
  TryInOrder order_;
  std::optional<TokenReservation> tokens_;
  // For the reply to a refusal.
  std::optional<int> status_;
  std::optional<Duration> retry_after_;
  bool is_worth_retrying_ = false;
};

AuthorizeStep Inference::authorize(const Call& call) {
  call.info.protocol = "inference";
  call.info.verdict.rule = nullptr;
  operation_ = operation_of(call.request, call.target.path);
  if (call.request.is_upgrade) {
    status_ = 426;  // After any other status, clients try again for seconds before they fall back.
    return not_allowed("model calls are not carried over WebSocket; use POST");
  }
  if (!operation_) {
    return not_allowed(fmt::format("{} {} is not a model call that {} serves", call.request.method,
                                   call.target.path, call.admission.authority.host));
  }
  call.info.operation = name_of(operation_->api);
  open_.emplace(call, *operation_);
  granted_ = routes_of(call.workload, settings_);
  if (granted_.empty())
    return not_allowed(fmt::format("the workload '{}' has no routes", call.workload.name));
  keep_chosen_account(granted_, call);
  model_ = operation_->model_in_path.value_or("");
  if (!operation_->response_id.empty()) return authorize_stored_response(call);
  return operation_->is_discovery() ? authorize_discovery(call) : authorize_call(call);
}

AuthorizeStep Inference::authorize_discovery(const Call& call) {
  const ModelApi api = operation_->api;
  if (api == ModelApi::gemini_generate)
    std::erase_if(granted_, [&](const Route* route) { return !route->speaks(api); });
  chosen_ = granted_;
  if (!lists_models()) {
    std::erase_if(chosen_, [&](const Route* route) { return !route->serves(model_); });
    if (chosen_.empty()) {
      status_ = 404;
      return not_allowed(fmt::format("no route serves the model '{:.100}'", model_));
    }
    if (!must_be_asked(*chosen_.front(), api)) chosen_.clear();
  }
  open_->drop_closed(chosen_, model_);
  std::erase_if(chosen_, [&](const Route* route) { return !must_be_asked(*route, api); });
  if (chosen_.empty()) {
    return Reply::of(200, "application/json",
                     lists_models() ? list_models(granted_, api) : describe_model(model_, api));
  }
  return reroute(call);
}

AuthorizeStep Inference::authorize_call(const Call& call) {
  WholeBody body;
  if (Step step = body.read(call, need_body()); !continues(step)) {
    return step;
  }
  if (auto refusal = read_call(call, body.text(), settings_.tools);
      refusal && !defer_tools(call, body.text(), *refusal))
    return std::move(*refusal);
  const std::string& previous = prompt_.previous_response;
  if (!previous.empty() && !keep_route_of(call, previous) &&
      call.state->parts.responses->has_owner(previous)) {
    return not_allowed("previous_response_id names a response of another workload's");
  }
  return reroute(call);
}

std::optional<Refusal> Inference::read_call(const Call& call, std::string_view body,
                                            const ToolRules& tools) {
  auto prompt = Prompt::read(body, operation_->api, tools);
  if (!prompt) return prompt.error();
  prompt_ = std::move(*prompt);
  if (!operation_->model_in_path) model_ = prompt_.model;
  if (model_.size() > max_model_bytes)
    return malformed(fmt::format("the model's name is over {} bytes long", max_model_bytes));
  call.info.set_field("requested_model", model_);
  if (auto refusal = open_->close_tools(body, tools, prompt_)) return refusal;
  if (auto refusal = judge_prompt(call)) return refusal;
  return choose_routes(tools);
}

// True if the call lacks nothing but tools in `allow_tools`, and that is to be reviewed.
bool Inference::defer_tools(const Call& call, std::string_view body, const Refusal& refusal) {
  if (refusal.reason != Reason::inference_not_allowed || call.state == nullptr) return false;
  std::vector<std::string> wanted;
  ToolRules lenient = settings_.tools;
  lenient.wanted = &wanted;
  if (read_call(call, body, lenient) || wanted.empty()) return false;
  return std::ranges::all_of(wanted, [&](const std::string& tool) {
    Denial denial{Denial::Kind::limit, "tool " + tool, refusal};
    return is_deferred(call, call.info, denial);
  });
}

// No two prompts are alike, so a person is asked about the model.
void Inference::describe(const Call& call, ParsedOperation& operation) const {
  operation.is_known = true;
  operation.arguments = fmt::format("model {}", json_string(model_));
  if (const auto route = call.info.text_of("route"); !route.empty())
    operation.arguments += fmt::format(" on the route {}", json_string(route));
}

AuthorizeStep Inference::authorize_stored_response(const Call& call) {
  chosen_ = granted_;
  std::erase_if(chosen_, [&](const Route* route) { return !route->speaks(operation_->api); });
  if (chosen_.empty()) return not_allowed("no route has the protocol openai_responses");
  const std::string& id = operation_->response_id;
  if (call.state != nullptr) {
    const auto creator = call.state->parts.responses->route_of(call.state->account, id);
    std::erase_if(chosen_, [&](const Route* route) { return identity_of(*route) != creator; });
  }
  if (chosen_.empty()) {
    status_ = 404;
    return not_allowed(
        fmt::format("this workload has created no response '{:.100}' on any of its routes", id));
  }
  return reroute(call);
}

// False if the workload did not create the response. If it did, and its route can serve this call,
// no other is tried. Offline nothing is known of responses.
bool Inference::keep_route_of(const Call& call, std::string_view response_id) {
  if (call.state == nullptr) return true;
  const auto creator = call.state->parts.responses->route_of(call.state->account, response_id);
  const auto is_other = [&](const Route* route) { return identity_of(*route) != creator; };
  if (!std::ranges::all_of(chosen_, is_other)) std::erase_if(chosen_, is_other);
  return creator.has_value();
}

std::optional<Refusal> Inference::judge_prompt(const Call& call) const {
  const ToolVerdict& tools = prompt_.tools;
  if (tools.refusal) return tools.refusal;
  if (prompt_.is_background && budget_of(call) != nullptr)
    return not_allowed("a background call cannot be counted against the budget");
  if (!tools.removed.empty()) {
    call.info.operation +=
        fmt::format(" (removed {:.500})", join({tools.removed.begin(), tools.removed.end()}, ", "));
  }
  return std::nullopt;
}

std::optional<Refusal> Inference::choose_routes(const ToolRules& tools) {
  std::optional<Refusal> why_not;
  const auto may_ask_for = [&](const Route& route, std::string_view model) {
    if (!route.fits(model)) {
      why_not = not_allowed(fmt::format(
          "no route serves the model '{:.100}' over {}{}", model, name_of(operation_->api),
          is_cloud_model(model) ? "; a cloud model must be named in full in a route's `models`"
                                : ""));
      return false;
    }
    const std::string_view tool = route.names(model) ? "" : tool_of_model(model);
    if (tool.empty()) return true;
    auto refusal = judge_tool(tool, fmt::format("the model '{:.100}' uses", model), tools);
    if (refusal) why_not = refusal;
    return !refusal;
  };
  for (const Route* route : granted_) {
    if (!route->speaks(operation_->api)) continue;
    const auto is_allowed = [&](std::string_view model) { return may_ask_for(*route, model); };
    if ((route->model.empty() ? is_allowed(model_) : route->serves(model_)) &&
        std::ranges::all_of(prompt_.tools.other_models, is_allowed)) {
      chosen_.push_back(route);
    }
  }
  if (!chosen_.empty()) return std::nullopt;
  return why_not.value_or(not_allowed(fmt::format("no route serves the model '{:.100}' over {}",
                                                  model_, name_of(operation_->api))));
}

AuthorizeStep Inference::reroute(const Call& call) {
  if (Step step = open_->narrow(chosen_, model_, prompt_.is_streamed); !continues(step))
    return step;
  for (const Route* route : chosen_) {
    destinations_.push_back({.authority = route->backend.authority,
                             .secure = route->backend.secure,
                             .workload = call.workload.name});
  }
  note_route(call, *chosen_.front());
  return Reroute{{.destinations = destinations_,
                  .rebuilds_head = true,
                  .credentials = UpstreamRoute::Credentials::of_route}};
}

void Inference::note_route(const Call& call, const Route& route) const {
  const std::string_view model = route.model_for(model_);
  call.info.verdict.rule = &route.rule;
  call.info.set_field("route", route.name);
  call.info.set_field("model", std::string(model));
  if (operation_->has_prompt())
    call.info.set_field("requested_model", model == model_ ? "" : model_);
}

// The routes' health says where a call goes first, and never whether it is allowed.
CommitStep Inference::commit(const Call& call) {
  if (order_.indexes.empty()) {
    Routes healthy = chosen_;
    skip_expired(healthy, *call.services.secrets);
    retry_after_ = order_by_health(healthy, model_, *call.state->parts.cooldowns);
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

Step Inference::edit_body(const Call& call, Attempt& attempt, const Route& route) {
  decode_body(coding_of(call.request.headers).value_or(Coding::identity), attempt.body());
  const Edits edits = edits_for(route, *operation_, prompt_, call.request.headers);
  if (edits.empty()) return Continue{};
  WholeBody body;
  Step step = body.read(call, need_body());
  if (continues(step)) apply_edits(edits, body.text(), attempt);
  return step;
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
  // Bedrock names the model in the path, so only removals change its body.
  WholeBody body;
  Step step = body.read(call, need_body());
  if (!continues(step)) return step;
  sigv4::sign(attempt.edit_head(), *value, {route.region, "bedrock"},
              sigv4::sha256_hex(edited_text(prompt_.tools.removals, body.text())), "",
              std::time(nullptr));
  return step;
}

Step Inference::prepare(const Call& call, Attempt& attempt) {
  const Route& route = *chosen_[attempt.index()];
  note_route(call, route);
  if (route.backend.is_mock) return mock_reply(*operation_, prompt_, route.model_for(model_));

  attempt.edit_head() = head_for(route, *operation_, prompt_, route.model_for(model_), call);
  accept_only_decodable(attempt);
  if (Step step = add_route_key(call, attempt, route); !continues(step)) return step;
  if (!operation_->has_prompt()) return Continue{};
  if (Step step = edit_body(call, attempt, route); !continues(step)) return step;
  if (tokens_) tokens_->watch(attempt.body());
  return Continue{};
}

void Inference::on_failure(const Call& call, const Attempt& attempt, const Refusal& /*failure*/) {
  if (tokens_) tokens_->abandon();
  cool_down_route(*chosen_[attempt.index()], settings_.cooldown, *call.state->parts.cooldowns);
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
    cool_down_model(*chosen_[attempt.index()], model_, response, settings_.cooldown,
                    *call.state->parts.cooldowns);
    if (!attempt.is_last()) return TryNext{};
  }
  if (response.status >= 300 || !(tokens_ || lists_models())) return Continue{};
  if (auto refusal = decode_response(response, body)) return std::move(*refusal);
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
  // The SDKs would otherwise try a spent budget twice more.
  if (is_denial(refusal.reason) && !is_worth_retrying_ && !passes_soon(refusal))
    headers.add("x-should-retry", "false");
  return reply;
}

class Factory final : public FilterFactory {
  bool has_part(const Context& context) const override { return context.served_by == this; }

  std::shared_ptr<const Policy> gate(const Snapshot& snapshot) const override {
    return snapshot.settings.inference ? snapshot.settings.inference->gate : nullptr;
  }

  // On a provider's own host, what is no model call is left to the policy.
  bool serves(const Snapshot& snapshot, const Authority& authority,
              const Request* request) const override {
    const auto& settings = snapshot.settings.inference;
    return settings && settings->takes_over(authority) &&
           (request == nullptr || is_for_routes(*request, authority.host));
  }

  std::unique_ptr<Filter> make(const Call& call) const override {
    return std::make_unique<Inference>(*call.snapshot.settings.inference);
  }

  std::optional<Refusal> check_revoked(const Call& running, const Call& newer,
                                       const Destination* destination) const override {
    if ((running.served_by == this) != (newer.served_by == this))
      return not_allowed("inference.hosts has changed for this host");
    if (running.served_by != this || destination == nullptr) return std::nullopt;
    if (std::ranges::count(newer.route.destinations, destination->authority,
                           &Destination::authority) > 0)
      return std::nullopt;
    return not_allowed(
        fmt::format("the route '{}' no longer serves this call", running.info.text_of("route")));
  }
};

}  // namespace
}  // namespace inference

const FilterFactory& inference_filter() {
  static const inference::Factory factory;
  return factory;
}

}  // namespace postern
