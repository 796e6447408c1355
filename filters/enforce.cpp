#include "filters/enforce.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace postern {
namespace {

// An endpoint that only audits lifts no deny rule of one that enforces another spelling of the
// path.
bool is_audited(const Selection& selection, const Verdict& verdict) {
  if (selection.endpoint == nullptr || selection.endpoint->enforcement == Enforcement::enforce)
    return false;
  return verdict.kind != Verdict::Kind::denied ||
         verdict.endpoint->enforcement == Enforcement::audit ||
         std::ranges::count(selection.denying, verdict.endpoint) == 0;
}

}  // namespace

Step enforce(Call& call, const Verdict& verdict, std::string_view what) {
  if (auto refusal = enforce(call, call.info, verdict, what)) return std::move(*refusal);
  return Continue{};
}

std::optional<Refusal> enforce(const Call& call, StreamInfo& info, const Verdict& verdict,
                               std::string_view what) {
  if (verdict.passes()) {
    if (!info.refusal) info.verdict = verdict;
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
  if (call.workload.learn) {
    // `postern suggest` must hear of a deny rule. Otherwise the first refusal is the one to mend.
    if (denied || !info.refusal) info.refusal = std::move(refusal);
    return std::nullopt;
  }
  if (refusal.reason == Reason::malformed_request || !is_audited(call.selection, verdict))
    return refusal;
  info.refusal = std::move(refusal);
  return std::nullopt;
}

}  // namespace postern
