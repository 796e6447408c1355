#include "filters/enforce.hpp"

#include <fmt/core.h>

#include "filters/decider.hpp"

namespace postern {
namespace {

Decider decider_for(const Call& call, StreamInfo& info) {
  return {&info == &call.info ? call.kind : FlowKind::message, &call.connection, info, &call};
}

// What a denial by the selected endpoint's own rules is.
Denial::Kind usual_kind(const Call& call, const StreamInfo& info) {
  const Endpoint* endpoint = call.selection.endpoint;
  const bool is_by_path = endpoint == nullptr || endpoint->protocol == Protocol::rest ||
                          (endpoint->protocol == Protocol::websocket &&
                           (&info == &call.info || !endpoint->graphql.over_websocket));
  return is_by_path ? Denial::Kind::rule : Denial::Kind::operation;
}

std::string sentence(const Call& call, std::string_view what, std::string_view predicate) {
  const auto subject = what.empty() ? fmt::format("{} {}", call.request.method, call.target.path)
                                    : std::string(what);
  return fmt::format("{} on {} {} for {}", subject, call.admission.authority.host, predicate,
                     call.caller.name());
}

std::optional<Refusal> enforce_ask(const Call& call, StreamInfo& info, std::string_view what) {
  Denial denial{Denial::Kind::ask,
                info.verdict.ask->summary,
                {Reason::approval_required, sentence(call, what, "needs a person's approval")}};
  const Decider decider = decider_for(call, info);
  if (decider.waives(denial.refusal) || decider.defers(denial)) return std::nullopt;
  return std::move(denial.refusal);
}

std::optional<Refusal> enforce_as(const Call& call, StreamInfo& info, const Verdict& verdict,
                                  std::string_view what, Denial denial) {
  const bool denied = verdict.kind == Verdict::Kind::denied;
  info.verdict = verdict;
  if (verdict.endpoint == nullptr) info.verdict.endpoint = call.admission.endpoints.front();
  if (!denied && verdict.ask != nullptr) {
    if (auto refusal = enforce_ask(call, info, what)) return refusal;
    if (verdict.passes()) return std::nullopt;
  }
  Refusal& refusal = denial.refusal;
  refusal = {denied ? Reason::deny_rule_matched : Reason::no_rule_matched,
             sentence(call, what, denied ? "is denied by a rule" : "is not allowed")};
  const HttpFacts facts{call.request.method, call.target.path, call.target.query};
  if (denied && !verdict.rule->why_dead.empty()) {
    refusal.message = describe_dead(*verdict.rule);
  } else if (const auto name = unreadable_name(call.selection, facts, verdict)) {
    refusal = malformed(fmt::format(
        "a rule reads the query's '{}', which holds a bad percent escape, a NUL or invalid UTF-8",
        *name));
  }
  if (is_waived(call, info, refusal)) return std::nullopt;
  if (refusal.reason == Reason::no_rule_matched && is_deferred(call, info, denial))
    return std::nullopt;
  return std::move(refusal);
}

}  // namespace

Step enforce(const Call& call, const Verdict& verdict, std::string_view what) {
  if (auto refusal = enforce(call, call.info, verdict, what)) return std::move(*refusal);
  return Continue{};
}

std::optional<Refusal> enforce(const Call& call, StreamInfo& info, const Verdict& verdict,
                               std::string_view what) {
  if (!verdict.passes() || verdict.ask != nullptr)
    return enforce_as(call, info, verdict, what, {usual_kind(call, info)});
  if (!info.refusal() && !info.grant() && (info.denials().empty() || call.connection.denial))
    info.verdict = verdict;
  return std::nullopt;
}

std::optional<Refusal> enforce(const Call& call, const Verdict& verdict, std::string_view what,
                               Denial::Kind kind, std::string_view detail) {
  return enforce_as(call, call.info, verdict, what, {kind, std::string(detail)});
}

Step ask_person(const Call& call, Refusal refusal, std::string topic) {
  Denial denial{Denial::Kind::exception, std::move(topic), std::move(refusal)};
  if (is_deferred(call, call.info, denial)) return Continue{};
  return std::move(denial.refusal);
}

bool is_deferred(const Call& call, StreamInfo& info, Denial& denial) {
  return decider_for(call, info).defers(denial);
}

bool is_waived(const Call& call, StreamInfo& info, const Refusal& denial) {
  const Decider decider = decider_for(call, info);
  return decider.grants(denial) || decider.waives(denial);
}

bool are_rules_enforced(const Call& call) {
  StreamInfo unused;
  return !Decider(FlowKind::request, &call.connection, unused, &call)
              .waives({Reason::no_rule_matched, ""});
}

}  // namespace postern
