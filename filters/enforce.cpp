#include "filters/enforce.hpp"

#include <fmt/core.h>

#include "filters/decider.hpp"

namespace postern {

Step enforce(const Call& call, const Verdict& verdict, std::string_view what) {
  if (auto refusal = enforce(call, call.info, verdict, what)) return std::move(*refusal);
  return Continue{};
}

std::optional<Refusal> enforce(const Call& call, StreamInfo& info, const Verdict& verdict,
                               std::string_view what) {
  if (verdict.passes()) {
    if (!info.refusal() && !info.grant()) info.verdict = verdict;
    return std::nullopt;
  }
  info.verdict = verdict;
  if (verdict.endpoint == nullptr) info.verdict.endpoint = call.admission.endpoints.front();
  const bool denied = verdict.kind == Verdict::Kind::denied;
  const auto subject = what.empty() ? fmt::format("{} {}", call.request.method, call.target.path)
                                    : std::string(what);
  Refusal refusal{denied ? Reason::deny_rule_matched : Reason::no_rule_matched,
                  fmt::format("{} on {} is {} for {}", subject, call.admission.authority.host,
                              denied ? "denied by a rule" : "not allowed", call.caller.name())};
  const HttpFacts facts{call.request.method, call.target.path, call.target.query};
  if (denied && !verdict.rule->why_dead.empty()) {
    refusal.message = describe_dead(*verdict.rule);
  } else if (const auto name = unreadable_name(call.selection, facts, verdict)) {
    refusal = malformed(fmt::format(
        "a rule reads the query's '{}', which holds a bad percent escape, a NUL or invalid UTF-8",
        *name));
  }
  if (is_waived(call, info, refusal)) return std::nullopt;
  return refusal;
}

bool is_waived(const Call& call, StreamInfo& info, const Refusal& denial) {
  const FlowKind kind = &info == &call.info ? FlowKind::request : FlowKind::message;
  const Decider decider(kind, &call.connection, info, &call);
  return decider.grants(denial) || decider.waives(denial);
}

bool are_rules_enforced(const Call& call) {
  StreamInfo unused;
  return !Decider(FlowKind::request, &call.connection, unused, &call)
              .waives({Reason::no_rule_matched, ""});
}

}  // namespace postern
