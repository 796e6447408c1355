#include "filters/whole_body.hpp"

#include <algorithm>
#include <utility>

namespace postern {
namespace {

constexpr std::size_t slice_bytes = std::size_t{64} << 10;

class Replacement final : public Body {
 public:
  Replacement(Body& /*replaced*/, std::shared_ptr<const std::string> text)
      : text_(std::move(text)) {}

  Result<Piece> take() override {
    const auto slice = std::string_view(*text_).substr(offset_, slice_bytes);
    offset_ += slice.size();
    return slice.empty() ? Piece::end() : Piece::of(slice);
  }

 private:
  std::shared_ptr<const std::string> text_;
  std::size_t offset_ = 0;
};

}  // namespace

Result<std::string> decode_whole(Coding coding, std::string_view input, const NeedBody& need) {
  const auto decoder = Decoder::of(coding);
  std::string text;
  for (bool is_full = true; is_full;) {
    const std::size_t before = text.size();
    // Doubling all the way could take twice the limit, and leave as much again behind.
    if (before > slice_bytes && before >= need.limit / 8) text.reserve(need.limit + 1);
    text.resize(before + std::min(slice_bytes - 1, need.limit - before) + 1);
    const auto written = decoder->decode(input, std::span(text).subspan(before));
    if (!written) return malformed("the body is not what its Content-Encoding says");
    is_full = before + *written == text.size();
    text.resize(before + *written);
    if (text.size() > need.limit) return too_large(need);
  }
  if (!decoder->is_complete()) return malformed("the compressed body is cut short");
  return text;
}

Step WholeBody::read(const Call& call, NeedBody need) {
  decoded_.reset();
  as_sent_ = {};
  if (!call.request.has_body) return Continue{};
  const auto coding = coding_of(call.request.headers);
  if (!coding) {
    return malformed(
        "the body cannot be inspected: its Content-Encoding is not one of gzip, deflate, br and "
        "zstd");
  }
  if (!call.body.is_whole) return need;
  if (call.body.bytes.size() > need.limit) return too_large(need);
  as_sent_ = call.body.bytes;
  if (*coding == Coding::identity || as_sent_.empty()) return Continue{};
  auto text = decode_whole(*coding, as_sent_, need);
  if (!text) return text.error();
  call.body.inflated_bytes = text->size();
  decoded_ = std::move(*text);
  return Continue{};
}

void replace_bytes(Attempt& attempt, std::shared_ptr<const std::string> bytes) {
  attempt.edit_head().set_body_length(bytes->size());
  attempt.body().add<Replacement>(std::move(bytes));
}

void replace_body(Attempt& attempt, std::string text) {
  Request& head = attempt.edit_head();
  head.headers.remove("content-encoding");
  drop_digests(head.headers);
  replace_bytes(attempt, std::make_shared<const std::string>(std::move(text)));
}

}  // namespace postern
