#include "filters/rest/rest.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/enforce.hpp"
#include "filters/rest/overrides.hpp"
#include "policy/methods.hpp"

namespace postern {
namespace {

// Where no endpoint selects the path, a grant can let a request pass, and is by method and path.
bool is_rest(const Call& call) {
  return call.selection.endpoint == nullptr || call.selection.endpoint->protocol == Protocol::rest;
}

bool passes_unasked(const Verdict& verdict) { return verdict.passes() && verdict.ask == nullptr; }

// An empty method stands for any. The other protocols' rules cannot allow a second method.
Verdict judge_as(const Call& call, std::string_view method, std::string_view path) {
  if (is_rest(call) || call.selection.endpoint->protocol == Protocol::websocket)
    return judge_http(call.selection, {method, path, call.target.query});
  const bool is_own = iequals(method, call.request.method);
  return {is_own ? Verdict::Kind::allowed : Verdict::Kind::no_rule, call.selection.endpoint};
}

// For `postern suggest`. Only a known method is logged, as the rest could be anything.
void note_operation(const Call& call, std::string_view word) {
  if (!is_rest(call)) return;
  const std::string item = fmt::format("({})", word);
  std::string& operation = call.info.operation;
  if (!contains(operation, item)) operation.append(operation.empty() ? "" : ", ").append(item);
}

class Rest : public Filter {
  AuthorizeStep authorize(const Call& call) override {
    if (call.selection.endpoint == nullptr) {
      Step step = enforce(call, Verdict{});
      if (!continues(step) || !call.info.awaits_review()) return step;
      if (call.target.has_encoded_slash) return malformed("the path holds %2F");
    }
    if (Step step = is_rest(call) ? judge_own(call) : Continue{}; !continues(step)) return step;
    if (auto refusal = judge_overrides(call, overrides_in_head(call.request)))
      return std::move(*refusal);
    return Continue{};
  }

  // An upgrade opens a channel that no rule judges, so it is a write.
  static Step judge_own(const Call& call) {
    const std::string& path = call.target.path;
    const Verdict own = judge_as(call, call.request.method, path);
    if (!call.request.is_upgrade) return enforce(call, own);
    note_operation(call, "upgrade");
    const Verdict as_write = judge_as(call, "POST", path);
    Step step = enforce(call, own);
    if (!continues(step) || passes_unasked(as_write) ||
        (!own.passes() && !call.info.awaits_review()))
      return step;
    const auto what =
        fmt::format("an upgrade at {}, which needs 'method: POST' allowed too,", path);
    if (auto refusal = enforce(call, as_write, what, Denial::Kind::rule, "POST"))
      return std::move(*refusal);
    return Continue{};
  }
};

class Factory final : public FilterFactory {
  std::unique_ptr<Filter> make(const Call& call) const override {
    return call.is_inspected() ? std::make_unique<Rest>() : nullptr;
  }
};

}  // namespace

const FilterFactory& rest_filter() {
  static const Factory factory;
  return factory;
}

std::optional<Refusal> judge_overrides(const Call& call, const std::vector<Override>& overrides) {
  for (const auto& [place, method] : overrides) {
    const Verdict verdict = judge_as(call, method, call.target.path);
    if (passes_unasked(verdict)) continue;
    if (method.empty()) return malformed(fmt::format("{} does not name one method", place));
    for (const std::string_view known : known_methods()) {
      if (iequals(known, method)) note_operation(call, fmt::format("as {}", known));
    }
    const auto what = fmt::format("the method in {}, for {}", place, call.target.path);
    std::string name = method;
    std::ranges::transform(name, name.begin(), [](char c) { return std::toupper(c); });
    if (auto refusal = enforce(call, verdict, what, Denial::Kind::rule, name)) return refusal;
  }
  return std::nullopt;
}

bool allows_any_method(const Call& call) {
  return passes_unasked(judge_as(call, "", call.target.path));
}

bool head_passes_at(const Call& call, std::string_view path) {
  const auto passes = [&](std::string_view method) {
    return passes_unasked(judge_http(call.selection, {method, path, call.target.query}));
  };
  if (call.selection.endpoint == nullptr || !passes(call.request.method)) return false;
  if (call.request.is_upgrade && is_rest(call) && !passes("POST")) return false;
  return std::ranges::all_of(overrides_in_head(call.request), passes, &Override::method);
}

}  // namespace postern
