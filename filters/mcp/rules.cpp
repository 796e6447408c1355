#include "filters/mcp/rules.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "filters/jsonrpc/rules.hpp"
#include "filters/mcp/uri.hpp"
#include "policy/json_arguments.hpp"

namespace postern::mcp {
namespace {

// An action with at most one resource.
struct Subject {
  const Action& action;
  std::optional<std::string_view> uri;
  // Asks whether it would pass at best: with an id, and the right arguments.
  bool at_best = false;

  bool is_listening() const { return uri && action.method() == listen; }
};

// 2026-07-28 replaced two methods, and a rule about the old one is about the new one too.
bool fits_method(const RpcRule& rule, const Subject& subject, Side side) {
  const std::string_view method = subject.action.method();
  if (!rule.method) return !rule.uri || subject.uri;
  if (rule.method->matches(method)) return true;
  if (method == discover) return rule.method->matches("initialize");
  if (method == "initialize") return side == Side::allow && rule.method->matches(discover);
  return subject.is_listening() && rule.method->matches("resources/subscribe");
}

bool is_specific(const Rule& rule) {
  return rule.rpc->tool || rule.rpc->prompt || rule.rpc->uri || !rule.arguments.empty();
}

// Whether the endpoint lists the tools, prompts or resources that this method may be used on.
bool narrows(const Endpoint& endpoint, const Subject& subject) {
  return std::ranges::any_of(endpoint.allow, [&](const Rule& rule) {
    return rule.rpc && is_specific(rule) && fits_method(*rule.rpc, subject, Side::allow);
  });
}

bool fits_names(const RpcRule& rule, const Subject& subject, Side side) {
  const Action& action = subject.action;
  if (rule.tool && !(action.tool && rule.tool->matches(*action.tool))) return false;
  if (rule.prompt && !(action.prompt && rule.prompt->matches(*action.prompt))) return false;
  if (!rule.uri) return true;
  // Listening for changes to lists names no resource.
  return subject.uri ? fits_uri(*rule.uri, *subject.uri, side) : side == Side::allow;
}

Result<bool> fits_tool_arguments(const Rule& rule, const Action& action, Side side) {
  const auto arguments = action.params.find("arguments");
  if (!arguments) return arguments.error();
  // Some servers parse a string of JSON in its place.
  if (*arguments && !arguments->is_null() && !arguments->is_object())
    return malformed("a tool's arguments must be an object");
  return json::fits_arguments(rule.arguments, *arguments, side);
}

Result<bool> fits(const Endpoint& endpoint, const Rule& rule, const Subject& subject, Side side) {
  const Action& action = subject.action;
  if (endpoint.protocol != Protocol::mcp) return jsonrpc::fits_call(rule, action.message, side);
  if (!fits_method(*rule.rpc, subject, side) || !fits_names(*rule.rpc, subject, side)) return false;
  if (side == Side::allow) {
    if (!is_specific(rule)) return !subject.is_listening() || !narrows(endpoint, subject);
    if (!action.message.id && !subject.at_best) return false;
  }
  if (rule.arguments.empty()) return true;
  return subject.at_best ? side == Side::allow : fits_tool_arguments(rule, action, side);
}

Result<Verdict> judge_subject(const Selection& selection, const Subject& subject) {
  auto verdict =
      jsonrpc::judge_message(selection, [&](const Endpoint& endpoint, const Rule& rule, Side side) {
        return fits(endpoint, rule, subject, side);
      });
  if (!verdict || verdict->kind != Verdict::Kind::no_rule) return verdict;
  for (const Endpoint* endpoint : selection.covering) {
    if (endpoint->mcp.allow_all_methods && !narrows(*endpoint, subject))
      return Verdict{Verdict::Kind::allowed, endpoint, nullptr, verdict->ask};
  }
  return verdict;
}

bool passes_at_best(const Selection& selection, const Action& action) {
  const auto verdict = judge_subject(selection, {action, action.uri, true});
  return verdict && verdict->passes();
}

}  // namespace

Result<Verdict> judge_action(const Selection& selection, const Action& action) {
  if (action.listened_to.empty()) return judge_subject(selection, {action, action.uri});
  Verdict worst{Verdict::Kind::allowed};
  for (const std::string_view uri : action.listened_to) {
    auto verdict = judge_subject(selection, {action, uri});
    if (!verdict || verdict->kind == Verdict::Kind::denied) return verdict;
    const Rule* ask = worst.ask != nullptr ? worst.ask : verdict->ask;
    if (worst.passes()) worst = *verdict;
    worst.ask = ask;
  }
  return worst;
}

bool could_be_called(const Selection& selection, std::string_view tool) {
  if (!is_tool_name(tool, selection.endpoint->mcp)) return false;
  const Action action{.message = {.method = call_tool}, .tool = tool};
  const auto verdict = judge_subject(selection, {action, std::nullopt, true});
  return verdict && (verdict->passes() || verdict->ask != nullptr);
}

std::string describe(const Selection& selection, const Action& action) {
  std::string text = fmt::format("{:.128}", action.method());
  if (const auto name = action.tool ? action.tool : action.prompt)
    text += fmt::format(" {:.128}", *name);
  if (!action.listened_to.empty()) return text + " to these resources";
  if (passes_at_best(selection, action))
    return text + (action.message.id ? " with these arguments" : " without an id");
  return action.uri ? text + " of this resource" : text;
}

}  // namespace postern::mcp
