#include "filters/jsonrpc/rules.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "filters/enforce.hpp"
#include "policy/json_arguments.hpp"

namespace postern::jsonrpc {

Verdict judge_head(const Call& call) {
  const HttpFacts facts{call.request.method, call.target.path, call.target.query};
  const Verdict verdict = judge(call.selection, [&](const Endpoint&, const Rule& rule, Side side) {
    return side == Side::deny && rule.http && fits(*rule.http, facts, side);
  });
  if (verdict.kind == Verdict::Kind::denied) return verdict;
  for (const Endpoint* endpoint : call.selection.covering) {
    if (endpoint->protocol == call.selection.endpoint->protocol)
      return {Verdict::Kind::allowed, endpoint, nullptr, verdict.ask};
  }
  return verdict;
}

Result<bool> fits_call(const Rule& rule, const Message& message, Side side) {
  if (rule.rpc->method && !rule.rpc->method->matches(message.method)) return false;
  if (rule.arguments.empty()) return true;
  const auto params = message.whole.find("params");
  if (!params) return params.error();
  // JSON-RPC 2.0, section 4.2. Some servers would parse a string, and a name is no position.
  if (*params && !params->is_null() && !params->is_array() && !params->is_object())
    return malformed("a call's params must be an array or an object");
  const auto is_position = [](const NamedMatcher& argument) {
    return parse_unsigned(cut(argument.name, '.').first).has_value();
  };
  if (side == Side::allow && params->is_object() &&
      std::ranges::any_of(rule.arguments, is_position))
    return false;
  return json::fits_arguments(rule.arguments, *params, side);
}

void Tally::require_post(const Call& call) {
  if (verdict_.passes() && call.request.method != "POST")
    verdict_ = {.endpoint = call.selection.endpoint};
}

void Tally::add_ask(const Rule* rule, std::string what) {
  if (std::ranges::none_of(asks_, [&](const auto& ask) { return ask.first == rule; }))
    asks_.emplace_back(rule, std::move(what));
}

Step Tally::enforce(const Call& call) const {
  Verdict verdict = verdict_;
  for (const auto& [rule, what] : asks_) {
    if (verdict_.kind == Verdict::Kind::denied || denied_) break;
    verdict.ask = rule;
    if (Step step = postern::enforce(call, verdict, what); !continues(step)) return step;
  }
  verdict.ask = nullptr;
  Step step = postern::enforce(call, verdict, what_);
  if (!continues(step) || !denied_ || !call.info.awaits_review()) return step;
  return postern::enforce(call, denied_->first, denied_->second);
}

}  // namespace postern::jsonrpc
