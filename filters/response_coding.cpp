#include "filters/response_coding.hpp"

#include <array>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "filters/metered_decoder.hpp"

namespace postern {
namespace {

Refusal undecodable(std::string_view why) {
  return {Reason::upstream_protocol, "the response cannot be inspected: " + std::string(why)};
}

Refusal damaged() { return undecodable("its body is not what its Content-Encoding says"); }

class Decoded final : public Body {
 public:
  Decoded(Body& source, Coding coding, ExchangeControl& exchange)
      : source_(source), decoder_(std::in_place, coding, exchange) {}

  Result<Piece> take() override {
    while (decoder_) {
      if (input_.empty() && !was_full_) {
        auto piece = source_.take();
        if (piece && piece->is_end()) {
          if (has_begun_ && !decoder_->is_complete())
            return undecodable("its compressed body is cut short");
          decoder_.reset();
        }
        if (!piece || !piece->has_bytes()) return piece;
        input_ = piece->bytes;
        has_begun_ |= !input_.empty();
      }
      const auto step = decoder_->decode(input_, output_, damaged);
      if (!step) return step.error();
      // The source's view need not outlive a wait.
      if (!input_.empty() && !is_kept()) input_ = kept_.assign(input_);
      const std::optional<std::size_t> written = *step;
      if (!written) return Piece::none_yet();
      was_full_ = *written == output_.size();
      if (*written > 0) return Piece::of({output_.data(), *written});
    }
    return Piece::end();
  }

 private:
  bool is_kept() const { return input_.data() + input_.size() == kept_.data() + kept_.size(); }

  Body& source_;
  std::optional<MeteredDecoder> decoder_;  // Until the end, when its memory is given back.
  std::string_view input_;
  std::string kept_;
  std::array<char, std::size_t{32} << 10> output_;
  bool was_full_ = false;
  bool has_begun_ = false;
};

}  // namespace

void accept_only_decodable(Attempt& attempt) {
  std::vector<std::string> kept;
  bool has_others = false;
  for (const auto [name, value] : attempt.head().headers) {
    if (!iequals(name, "accept-encoding")) continue;
    for (const std::string_view item : split(value, ',')) {
      if (coding_named(without_parameters(item))) {
        kept.emplace_back(trim(item));
      } else {
        has_others = true;
      }
    }
  }
  if (!has_others) return;
  attempt.edit_head().headers.set("Accept-Encoding", kept.empty() ? "identity" : join(kept, ", "));
}

std::optional<Refusal> decode_response(Response& response, BodyPipe& body,
                                       ExchangeControl& exchange) {
  if (response.status < 200 || !response.has_body) return std::nullopt;
  const auto coding = coding_of(response.headers);
  if (!coding) return undecodable("its Content-Encoding is not one of gzip, deflate, br and zstd");
  if (*coding == Coding::identity) return std::nullopt;
  if (response.status == 206) return undecodable("it is a range of a compressed body");
  body.add<Decoded>(*coding, exchange);
  response.content_length.reset();
  response.headers.remove("content-encoding");
  response.headers.remove("accept-ranges");
  drop_digests(response.headers);
  // RFC 9110, section 8.8.1: a strong validator names the coded bytes.
  if (const auto tag = response.headers.get("etag"); tag && tag->starts_with('"'))
    response.headers.set("ETag", "W/" + std::string(*tag));
  return std::nullopt;
}

void decode_body(Coding coding, BodyPipe& body, ExchangeControl& exchange) {
  if (coding != Coding::identity) body.add<Decoded>(coding, exchange);
}

}  // namespace postern
