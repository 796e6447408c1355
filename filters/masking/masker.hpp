// Overwrites needles with as many asterisks, so that lengths and framing stay true.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "filters/attempt.hpp"
#include "filters/masking/secret_patterns.hpp"

namespace postern {

// Nothing if the text holds no needle.
std::optional<std::string> masked(const Masks& masks, std::string_view text);

// The same for a stream, with the same result however that is cut into pieces.
class Masker {
 public:
  // More masks may be added between calls.
  explicit Masker(const Masks& masks) : masks_(masks) {}

  // What can be passed on now, which is all but an end that may be the start of a needle. With
  // `is_last` nothing is held back, and another stream may follow. The result is valid until the
  // next call, while `bytes` is.
  std::string_view feed(std::string_view bytes, bool is_last = false);
  std::size_t held() const { return held_.size(); }
  // What is held back, as it would be passed on if the stream ended here.
  std::string held_text() const;
  bool has_masked() const { return has_masked_; }

 private:
  const Masks& masks_;
  std::string held_;           // As it arrived.
  std::size_t overwrite_ = 0;  // How much of it belongs to a needle that began earlier.
  std::string output_;
  bool has_masked_ = false;
};

}  // namespace postern
