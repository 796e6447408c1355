// Finds a few fixed strings in a long text, while reading only a small part of it.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "config/secret.hpp"

namespace postern {

class SecretPatterns {
 public:
  // At least one, and none empty.
  explicit SecretPatterns(std::vector<Secret> patterns);

  struct Match {
    std::size_t start;
    std::size_t end;
  };
  // The first that starts at `from` or later, and the longest of those that start there.
  std::optional<Match> find(std::string_view text, std::size_t from = 0) const;
  // The length of the longest end of `text` that more bytes could turn into a needle.
  std::size_t unfinished(std::string_view text) const;

 private:
  // `grams_` is a blocked Bloom filter: each gram sets two bits of one word.
  static constexpr unsigned word_bits = 9;
  struct Slot {
    std::size_t word;
    std::uint64_t bits;
  };

  // Of the gram at this place, which must have a whole word of bytes.
  Slot slot_of(const char* place) const;
  bool has_gram_at(const char* place) const;
  std::optional<Match> find_between(std::string_view text, std::size_t first,
                                    std::size_t last) const;

  std::vector<Secret> patterns_;  // The longest first.
  std::bitset<256> first_bytes_;
  // Every occurrence of a needle covers a whole gram at some multiple of the stride. So the text is
  // sampled there, and compared only around a gram that some needle has.
  std::size_t stride_;
  std::uint64_t gram_mask_ = 0;
  std::array<std::uint64_t, 1 << word_bits> grams_{};
};

}  // namespace postern
