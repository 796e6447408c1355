#include "filters/masking/scanned_body.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace postern {
namespace {

constexpr std::size_t output_bytes = std::size_t{32} << 10;
constexpr std::size_t max_held_bytes = std::size_t{1} << 20;
// No client's pace holds the decoder back. gzip cannot pass this ratio; Brotli and zstd can.
constexpr std::uint64_t max_ratio = 1100;
constexpr std::uint64_t bytes_at_any_ratio = std::uint64_t{128} << 20;
// A range often ends with a needle's first letters by chance.
constexpr std::size_t max_start_of_needle = 3;

Refusal cut_because(std::string_view why) {
  return {Reason::upstream_protocol,
          "the compressed response was cut: " + std::string(why) +
              "; `mask: false` on the credential would let it pass unsearched"};
}

Refusal damaged() { return cut_because("it is not what its Content-Encoding says"); }

}  // namespace

ScannedBody::ScannedBody(Body& source, const Masks& masks, std::span<const Coding> codings,
                         std::optional<std::uint64_t> length, ExchangeControl& exchange)
    : source_(source), in_decoded_(masks), in_coded_(masks), length_(length) {
  for (auto coding = codings.rbegin(); coding != codings.rend(); ++coding)
    layers_.push_back({MeteredDecoder(*coding, exchange), std::vector<char>(output_bytes)});
}

Result<Piece> ScannedBody::take() {
  held_.erase(0, std::exchange(lent_, 0));
  while (is_scanning_ || !has_ended_) {
    if (!is_scanning_) {
      auto piece = source_.take();
      if (!piece || piece->kind == Piece::Kind::none_yet) return piece;
      has_ended_ = piece->is_end();
      taken_ += piece->bytes.size();
      held_ += piece->bytes;
      in_coded_.feed(piece->bytes);
      layers_.front().input = std::string_view(held_).substr(held_.size() - piece->bytes.size());
    }
    const auto is_scanned = scan();
    if (!is_scanned) return is_scanned.error();
    is_scanning_ = !*is_scanned;
    if (is_scanning_) return Piece::none_yet();
    add_checkpoint();
    const bool is_last = has_ended_ || taken_ == length_;
    if (is_last && !may_end()) return cut_because("it ends where a secret could be split");
    lent_ = held_.size() - (is_last ? 0 : std::min<std::size_t>(held_.size(), taken_ - cleared()));
    if (lent_ > 0) return Piece::of({held_.data(), lent_});
    if (held_.size() > max_held_bytes) return cut_because("over 1 MiB of it decodes to nothing");
  }
  return Piece::end();
}

// The innermost layer that has work goes first, since its input is the output of the one before.
Result<bool> ScannedBody::scan() {
  while (!in_decoded_.has_masked() && !in_coded_.has_masked()) {
    const auto layer = std::find_if(layers_.rbegin(), layers_.rend(), [](const Layer& one) {
      return !one.input.empty() || one.was_full;
    });
    if (layer == layers_.rend()) return true;
    const auto step = layer->decoder.decode(layer->input, layer->output, damaged);
    if (!step) return step.error();
    const std::optional<std::size_t> written = *step;
    if (!written) return false;
    layer->was_full = *written == layer->output.size();
    inflated_ += *written;
    if (inflated_ > bytes_at_any_ratio + max_ratio * taken_)
      return cut_because("it decodes to over 1,100 times its size");
    const std::string_view output(layer->output.data(), *written);
    if (layer == layers_.rbegin()) {
      decoded_ += output.size();
      in_decoded_.feed(output);
    } else {
      std::prev(layer)->input = output;
    }
  }
  return cut_because("it holds a secret");
}

void ScannedBody::add_checkpoint() {
  const auto is_behind = [](const Layer& layer) { return layer.decoder.undecoded() > 0; };
  if (std::any_of(layers_.begin() + 1, layers_.end(), is_behind)) return;
  if (!checkpoints_.empty() && checkpoints_.back().decoded == decoded_) checkpoints_.pop_back();
  checkpoints_.push_back({taken_ - layers_.front().decoder.undecoded(), decoded_});
}

std::uint64_t ScannedBody::cleared() {
  while (!checkpoints_.empty() && checkpoints_.front().decoded <= decoded_ - in_decoded_.held()) {
    cleared_ = checkpoints_.front().coded;
    checkpoints_.pop_front();
  }
  return std::min(cleared_, taken_ - in_coded_.held());
}

// A range, or a file that was stored truncated, ends before its compressed stream does.
bool ScannedBody::may_end() const {
  const auto is_complete = [](const Layer& layer) { return layer.decoder.is_complete(); };
  const auto has_caught_up = [](const Layer& layer) { return layer.decoder.undecoded() == 0; };
  return std::ranges::all_of(layers_, is_complete) ||
         (std::ranges::all_of(layers_, has_caught_up) && in_decoded_.held() <= max_start_of_needle);
}

}  // namespace postern
