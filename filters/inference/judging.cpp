#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/enforce.hpp"
#include "filters/http/escape.hpp"
#include "filters/inference/model_call.hpp"
#include "filters/inference/subscription.hpp"
#include "filters/inference/tool_types.hpp"

namespace postern::inference {
namespace {

constexpr std::size_t max_model_bytes = 2048;  // Bedrock's longest ARN.

Routes routes_of(const Workload& workload, const InferenceSettings& settings) {
  Routes routes;
  for (const Route& route : settings.routes) {
    if (workload.kind == Workload::Kind::only_one || workload.routes.contains(route.name))
      routes.push_back(&route);
  }
  return routes;
}

}  // namespace

std::string identity_of(const Route& route) {
  return fmt::format("{} {}{}", route.name, route.backend.authority.text(), route.backend.path);
}

const Budget* budget_of(const Call& call) {
  const auto& common = call.snapshot.settings.inference->budget;
  return call.workload.budget ? call.workload.budget.get() : common ? &*common : nullptr;
}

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
  if (is_costly(call.body)) {
    for (const Route* route : chosen_) plan_body(call, *route, &body);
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

}  // namespace postern::inference
