// Passes a compressed body on byte for byte, and searches a decoded copy. Compressed bytes cannot
// be masked, so the body is cut before the first that would show a part of a needle.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "filters/http/body.hpp"
#include "filters/masking/masker.hpp"
#include "filters/metered_decoder.hpp"

namespace postern {

class ScannedBody final : public Body {
 public:
  // `codings` are in the order in which they were applied. At least one, and not `identity`.
  ScannedBody(Body& source, const Masks& masks, std::span<const Coding> codings,
              std::optional<std::uint64_t> length, ExchangeControl& exchange);
  Result<Piece> take() override;

 private:
  struct Layer {
    MeteredDecoder decoder;
    std::vector<char> output;
    std::string_view input;  // What it has yet to decode.
    bool was_full = false;
  };
  // The first `coded` bytes decode to no more than the first `decoded` ones.
  struct Checkpoint {
    std::uint64_t coded;
    std::uint64_t decoded;
  };

  // False if a decoder has to wait before all input is searched.
  Result<bool> scan();
  void add_checkpoint();
  // How much of the body may have left, counted from its start.
  std::uint64_t cleared();
  bool may_end() const;

  Body& source_;
  std::vector<Layer> layers_;  // The outermost first.
  Masker in_decoded_;
  Masker in_coded_;  // A format's own fields, such as gzip's file name, are not compressed.
  std::optional<std::uint64_t> length_;
  std::deque<Checkpoint> checkpoints_;
  std::string held_;
  std::size_t lent_ = 0;  // The start of `held_` that the last piece was.
  std::uint64_t taken_ = 0;
  std::uint64_t inflated_ = 0;  // By all layers.
  std::uint64_t decoded_ = 0;
  std::uint64_t cleared_ = 0;
  bool is_scanning_ = false;
  bool has_ended_ = false;
};

}  // namespace postern
