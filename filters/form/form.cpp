// Judges the method that a form names in `_method`. A long form is read as it is sent, which is
// after every other filter has authorized. So this one is last, and the reason for a refusal is the
// same however much of the body has come.
#include "filters/rest/rest.hpp"

namespace postern {
namespace {

// A form of up to this size is read before anything is sent. A longer one is read as it passes.
constexpr NeedBody short_form{std::size_t{64} << 10, "a form"};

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

class Form final : public Filter {
 public:
  explicit Form(FormScanner scanner) : scanner_(std::move(scanner)) {}

 private:
  AuthorizeStep authorize(const Call& call) override {
    if (!call.body.is_whole) {
      const bool is_short = call.request.content_length.value_or(UINT64_MAX) <= short_form.limit;
      return is_short && call.request.headers.has("content-type") ? Step(short_form) : Continue{};
    }
    is_judged_ = true;
    auto refusal = judge_overrides(call, scanner_.feed(call.body.bytes, true));
    return refusal ? Step(std::move(*refusal)) : Continue{};
  }

  Step prepare(const Call& call, Attempt& attempt) override {
    if (!is_judged_) attempt.body().add<ScannedForm>(call, scanner_);
    return Continue{};
  }

  FormScanner scanner_;
  bool is_judged_ = false;
};

class Factory final : public FilterFactory {
  std::unique_ptr<Filter> make(const Call& call) const override {
    if (call.selection.endpoint == nullptr && !(call.is_inspected() && call.info.awaits_review()))
      return nullptr;
    auto scanner = FormScanner::of(call.request);
    if (!scanner || allows_any_method(call)) return nullptr;
    return std::make_unique<Form>(std::move(*scanner));
  }
};

}  // namespace

const FilterFactory& form_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
