#include "filters/rest/rest.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/enforce.hpp"
#include "filters/rest/overrides.hpp"
#include "policy/methods.hpp"

namespace postern {
namespace {

// A form of up to this size is read before anything is sent. A longer one is read as it passes.
constexpr NeedBody short_form{std::size_t{64} << 10, "a form"};

bool is_rest(const Call& call) { return call.selection.endpoint->protocol == Protocol::rest; }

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

std::optional<Refusal> judge_overrides(const Call& call, const std::vector<Override>& overrides) {
  for (const auto& [place, method] : overrides) {
    const Verdict verdict = judge_as(call, method, call.target.path);
    if (verdict.passes()) continue;
    if (method.empty()) return malformed(fmt::format("{} does not name one method", place));
    for (const std::string_view known : known_methods()) {
      if (iequals(known, method)) note_operation(call, fmt::format("as {}", known));
    }
    const auto what = fmt::format("the method in {}, for {}", place, call.target.path);
    if (auto refusal = enforce(call, call.info, verdict, what)) return refusal;
  }
  return std::nullopt;
}

// Nothing if no `_method` in the body could change the decision.
std::optional<FormScanner> scanner_for(const Call& call) {
  auto scanner = FormScanner::of(call.request);
  return scanner && !judge_as(call, "", call.target.path).passes() ? scanner : std::nullopt;
}

// Cuts the body before a refused `_method` is complete, so that the origin cannot act on it.
class ScannedForm final : public Body {
 public:
  ScannedForm(Body& source, const Call& call, FormScanner scanner)
      : source_(source), call_(call), scanner_(std::move(scanner)) {}

  Result<Piece> take() override {
    auto piece = source_.take();
    if (has_ended_ || !piece || piece->kind == Piece::Kind::none_yet) return piece;
    taken_ += piece->bytes.size();
    has_ended_ = piece->is_end() || taken_ == call_.request.content_length;
    if (auto refusal = judge_overrides(call_, scanner_.feed(piece->bytes, has_ended_)))
      return std::move(*refusal);
    return piece;
  }

 private:
  Body& source_;
  const Call& call_;
  FormScanner scanner_;
  std::uint64_t taken_ = 0;
  bool has_ended_ = false;
};

class Rest : public Filter {
  AuthorizeStep authorize(const Call& call) override {
    if (call.selection.endpoint == nullptr) return enforce(call, Verdict{});
    if (is_rest(call) && !std::exchange(has_judged_own_, true)) {
      if (Step step = judge_own(call); !continues(step)) return step;
    }
    if (auto refusal = judge_overrides(call, overrides_in_head(call.request)))
      return std::move(*refusal);
    form_ = scanner_for(call);
    const bool is_short = call.request.content_length.value_or(UINT64_MAX) <= short_form.limit;
    if (!form_) return Continue{};
    if (!call.body.is_whole) {
      const bool is_held = is_rest(call) && is_short && call.request.headers.has("content-type");
      return is_held ? Step(short_form) : Continue{};
    }
    auto refusal = judge_overrides(call, form_->feed(call.body.bytes, true));
    form_.reset();
    return refusal ? Step(std::move(*refusal)) : Continue{};
  }

  Step prepare(const Call& call, Attempt& attempt) override {
    if (form_) attempt.body().add<ScannedForm>(call, *form_);
    return Continue{};
  }

  // An upgrade opens a channel that no rule judges, so it is a write.
  static Step judge_own(const Call& call) {
    const std::string& path = call.target.path;
    const Verdict own = judge_as(call, call.request.method, path);
    if (!call.request.is_upgrade) return enforce(call, own);
    note_operation(call, "upgrade");
    const Verdict as_write = judge_as(call, "POST", path);
    if (!own.passes() || as_write.passes()) return enforce(call, own);
    return enforce(call, as_write,
                   fmt::format("an upgrade at {}, which needs 'method: POST' allowed too,", path));
  }

  bool has_judged_own_ = false;
  std::optional<FormScanner> form_;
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

bool head_passes_at(const Call& call, std::string_view path) {
  const auto passes = [&](std::string_view method) {
    return judge_http(call.selection, {method, path, call.target.query}).passes();
  };
  if (call.selection.endpoint == nullptr || !passes(call.request.method)) return false;
  if (call.request.is_upgrade && is_rest(call) && !passes("POST")) return false;
  return std::ranges::all_of(overrides_in_head(call.request), passes, &Override::method);
}

}  // namespace postern
