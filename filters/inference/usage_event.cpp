#include "filters/inference/usage_event.hpp"

#include "base/json/json.hpp"
#include "base/text.hpp"
#include "filters/http/event_reader.hpp"

namespace postern::inference {
namespace {

constexpr std::size_t max_usage_event_bytes = std::size_t{32} << 10;

bool is_usage(const Event& event) {
  if (!contains(event.data, "prompt_tokens")) return false;
  const auto document = json::Document::parse(event.data);
  return document && document->root()["usage"].is_object() &&
         document->root()["choices"].items().empty();
}

class WithoutUsage final : public Body {
 public:
  explicit WithoutUsage(Body& source) : source_(source) {}

  Result<Piece> take() override {
    for (kept_.clear(); kept_.empty();) {
      if (is_ended_) return Piece::end();
      auto piece = source_.take();
      if (!piece || piece->kind == Piece::Kind::none_yet) return piece;
      while (const auto event = events_.next(piece->bytes)) keep(*event);
      is_ended_ = piece->is_end();
      if (const auto last = is_ended_ ? events_.finish() : std::nullopt) keep(*last);
    }
    return Piece::of(kept_);
  }

 private:
  void keep(const Event& event) {
    if (!is_usage(event)) kept_ += event.raw;
  }

  Body& source_;
  EventReader events_{max_usage_event_bytes};
  std::string kept_;
  bool is_ended_ = false;
};

}  // namespace

void drop_usage_event(Response& response, BodyPipe& body) {
  if (!is_event_stream(response.headers.get("content-type").value_or(""))) return;
  response.content_length.reset();
  body.add<WithoutUsage>();
}

}  // namespace postern::inference
