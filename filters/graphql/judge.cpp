#include "filters/graphql/judge.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "filters/enforce.hpp"
#include "filters/graphql/arguments.hpp"

namespace postern::graphql {
namespace {

constexpr std::size_t max_logged_bytes = 2000;
constexpr std::size_t max_subject_bytes = 200;
constexpr std::string_view cut_mark = "...";

std::string shortened(std::string text, std::size_t limit) {
  if (text.size() > limit) text.replace(limit, std::string::npos, cut_mark);
  return text;
}

// "mutation Name {first second}". docs/reference/graphql.md promises this form.
std::string describe(const Operation& operation) {
  constexpr std::array types{"query", "mutation", "subscription"};
  std::string text = types.at(static_cast<std::size_t>(operation.type));
  if (!operation.name.empty()) text.append(" ").append(operation.name);
  text += " {";
  std::set<std::string_view> seen;
  for (const RootField& field : operation.selections.fields) {
    if (text.size() > max_logged_bytes) break;
    if (seen.insert(field.name).second) text.append(seen.size() > 1 ? " " : "").append(field.name);
  }
  return text + "}";
}

std::string describe_unregistered(std::string_view key) {
  const bool can_show = key.size() <= 128 && is_alnum_or(key, "_-.:") && !key.ends_with('.');
  return "persisted " + std::string(can_show ? key : "?");
}

std::optional<Operation> registered(const Endpoint& endpoint, std::string_view key) {
  const auto place = endpoint.graphql.registry.find(key);
  if (!endpoint.graphql.allow_registered || place == endpoint.graphql.registry.end())
    return std::nullopt;
  Operation operation{place->second.type, place->second.name};
  for (const auto& field : place->second.fields) operation.selections.fields.push_back({field});
  return operation;
}

// `fits_details` takes (rule, field, side), and is asked only of a rule that has `arguments` or
// `nested_fields`.
template <class FitsDetails>
bool fits(const Rule& rule, const Operation& operation, std::span<const RootField> fields,
          Side side, const FitsDetails& fits_details) {
  if (!rule.graphql) return false;
  const auto& [type, name, names, nested] = *rule.graphql;
  if (type != OperationType::any && type != operation.type) return false;
  if (name && !name->matches(operation.name)) return false;
  const bool has_details = nested || !rule.arguments.empty();
  if (!names && !has_details) return true;
  const auto fits_field = [&](const RootField& field) {
    return (!names || names->matches(field.name)) &&
           (!has_details || fits_details(rule, field, side));
  };
  if (side == Side::deny) return std::ranges::any_of(fields, fits_field);
  return !fields.empty() && std::ranges::all_of(fields, fits_field);
}

int severity(const Verdict& verdict) { return static_cast<int>(verdict.kind); }

// It has the ask rule of either.
Verdict worse_of(const Verdict& first, const Verdict& second) {
  Verdict worse = severity(second) > severity(first) ? second : first;
  worse.ask = first.ask != nullptr ? first.ask : second.ask;
  return worse;
}

template <class FitsDetails>
Verdict judge_at(const Endpoint& endpoint, const Operation& operation,
                 const FitsDetails& fits_details) {
  const auto judge_fields = [&](std::span<const RootField> fields) {
    return judge({&endpoint, {&endpoint}}, [&](const Endpoint&, const Rule& rule, Side side) {
      return fits(rule, operation, fields, side, fits_details);
    });
  };
  const std::span fields = operation.selections.fields;
  if (!endpoint.graphql.rules_per_field || fields.empty()) return judge_fields(fields);
  Verdict worst = judge_fields(fields.first(1));
  for (const RootField& field : fields.subspan(1))
    worst = worse_of(worst, judge_fields({&field, 1}));
  return worst;
}

// Only the server knows the document, so its arguments and nested fields are taken to be the worst.
Verdict judge_persisted(const Endpoint& endpoint, std::string_view key) {
  const auto operation = registered(endpoint, key);
  if (!operation) return {.endpoint = &endpoint};
  return judge_at(endpoint, *operation,
                  [](const Rule&, const RootField&, Side side) { return side == Side::deny; });
}

// Each GraphQL endpoint that covers the path must allow the operation by its own rules.
template <class JudgeOne>
Verdict judge_everywhere(const Selection& selection, const JudgeOne& judge_one) {
  std::optional<Verdict> worst;
  const Rule* ask = nullptr;
  for (const Endpoint* endpoint : selection.denying) {
    if (endpoint->protocol != selection.endpoint->protocol) continue;
    const Verdict verdict = judge_one(*endpoint);
    if (verdict.kind == Verdict::Kind::denied) return verdict;
    if (ask == nullptr) ask = verdict.ask;
  }
  for (const Endpoint* endpoint : selection.covering) {
    if (endpoint->protocol != selection.endpoint->protocol) continue;
    if (endpoint->protocol == Protocol::websocket && !endpoint->graphql.over_websocket) continue;
    const Verdict verdict = judge_one(*endpoint);
    worst = worst ? worse_of(*worst, verdict) : verdict;
  }
  return worse_of(worst.value_or(Verdict{.endpoint = selection.endpoint}),
                  {.kind = Verdict::Kind::allowed, .ask = ask});
}

}  // namespace

std::optional<Refusal> Judge::add(const Envelope& envelope) {
  if (!envelope.document.empty()) {
    if (auto refusal = add_document(envelope)) return refusal;
  }
  for (const std::string& key : envelope.persisted_keys) add_persisted(key, envelope);
  return std::nullopt;
}

void Judge::add_persisted(std::string_view key, const Envelope& envelope) {
  const Selection& selection = call_.selection;
  const auto operation = registered(*selection.endpoint, key);
  auto description = operation ? describe(*operation) : describe_unregistered(key);
  std::string_view remark;
  if (!operation) {
    has_unknown_ = true;
    remark = envelope.document.empty()
                 ? ", which is not registered,"
                 : ", which is neither the document's hash nor in graphql_persisted_queries,";
  }
  note(judge_everywhere(selection, [&](const Endpoint& at) { return judge_persisted(at, key); }),
       description + std::string(remark));
  log(std::move(description));
}

std::optional<Refusal> Judge::add_document(const Envelope& envelope) {
  const Selection& selection = call_.selection;
  const auto operation = choose_operation(envelope.document, envelope.operation_name);
  if (!operation) return operation.error();
  Arguments arguments(*operation, envelope.variables);
  NestedFields nested(*operation, path_bytes_left_);
  std::string_view remark;
  const auto fits_details = [&](const Rule& rule, const RootField& field, Side side) {
    const auto& paths = rule.graphql->nested_fields;
    const bool arguments_fit = arguments.fit(rule.arguments, field, side);
    const bool fit = arguments_fit && (!paths || nested.fit(*paths, field, side));
    if (fit == (side == Side::deny))
      remark = arguments_fit && paths ? " with these nested fields" : " with these arguments";
    return fit;
  };
  const Verdict verdict = judge_everywhere(
      selection, [&](const Endpoint& at) { return judge_at(at, *operation, fits_details); });
  if (arguments.fault()) return arguments.fault();
  if (nested.fault()) return nested.fault();
  auto description = describe(*operation);
  const bool is_plain = verdict.passes() && verdict.ask == nullptr;
  note(verdict, is_plain ? "" : shortened(description, max_subject_bytes).append(remark));
  log(std::move(description));
  return std::nullopt;
}

void Judge::note(const Verdict& verdict, std::string subject) {
  const bool is_first_ask = verdict_.passes() && verdict_.ask == nullptr && verdict.ask != nullptr;
  const bool is_worse = !subject_ || severity(verdict) > severity(verdict_) || is_first_ask;
  verdict_ = subject_ ? worse_of(verdict_, verdict) : verdict;
  if (is_worse) subject_ = std::move(subject);
}

void Judge::log(std::string description) {
  if (operations_.size() > max_logged_bytes) return;
  const auto [place, is_new] = logged_.insert(std::move(description));
  if (is_new) operations_.append(operations_.empty() ? "" : "; ").append(*place);
}

std::optional<Refusal> Judge::conclude(StreamInfo& info) {
  info.operation = shortened(std::move(operations_), max_logged_bytes);
  auto refusal = enforce(call_, info, verdict_, subject_.value_or(""));
  // A document that only the server knows might be what a deny rule is for. No grant lets it pass.
  if (refusal || !has_unknown_ || !info.awaits_review()) return refusal;
  return info.denials().back().refusal;
}

}  // namespace postern::graphql
