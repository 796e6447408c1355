#include "filters/masking/secret_patterns.hpp"

#include <algorithm>
#include <cstring>

namespace postern {
namespace {

constexpr std::size_t word_bytes = sizeof(std::uint64_t);
// Longer strides fill the table, and gain nothing once each sample has a cache line of its own.
constexpr std::size_t max_stride = 64;

}  // namespace

SecretPatterns::SecretPatterns(std::vector<Secret> patterns) : patterns_(std::move(patterns)) {
  std::ranges::sort(patterns_, std::greater(),
                    [](const Secret& one) { return one.reveal().size(); });
  const std::size_t shortest = patterns_.back().reveal().size();
  const std::size_t gram_bytes = std::min(shortest, shortest < 24 ? std::size_t{4} : 6);
  stride_ = std::min(shortest - gram_bytes + 1, max_stride);
  std::memset(&gram_mask_, 0xff, gram_bytes);
  for (const Secret& needle : patterns_) {
    first_bytes_.set(static_cast<unsigned char>(needle.reveal().front()));
    for (std::size_t offset = 0; offset < stride_; ++offset) {
      std::array<char, word_bytes> gram{};
      needle.reveal().copy(gram.data(), gram_bytes, offset);
      const Slot slot = slot_of(gram.data());
      grams_[slot.word] |= slot.bits;
    }
  }
}

SecretPatterns::Slot SecretPatterns::slot_of(const char* place) const {
  std::uint64_t word = 0;
  std::memcpy(&word, place, word_bytes);
  const std::uint64_t hash = (word & gram_mask_) * 0x9e3779b97f4a7c15 >> (64 - word_bits - 12);
  return {hash >> 12, std::uint64_t{1} << hash % 64 | std::uint64_t{1} << (hash >> 6) % 64};
}

bool SecretPatterns::has_gram_at(const char* place) const {
  const Slot slot = slot_of(place);
  return (grams_[slot.word] & slot.bits) == slot.bits;
}

std::optional<SecretPatterns::Match> SecretPatterns::find_between(std::string_view text,
                                                                  std::size_t first,
                                                                  std::size_t last) const {
  for (std::size_t start = first; start <= last; ++start) {
    if (!first_bytes_[static_cast<unsigned char>(text[start])]) continue;
    if (start + word_bytes <= text.size() && !has_gram_at(text.data() + start)) continue;
    for (const Secret& needle : patterns_) {
      if (text.substr(start).starts_with(needle.reveal()))
        return Match{start, start + needle.reveal().size()};
    }
  }
  return std::nullopt;
}

std::optional<SecretPatterns::Match> SecretPatterns::find(std::string_view text,
                                                          std::size_t from) const {
  const std::size_t shortest = patterns_.back().reveal().size();
  if (text.size() < from + shortest) return std::nullopt;
  const std::size_t last_start = text.size() - shortest;
  // Each sample answers for the starts from `first` up to itself.
  std::size_t first = from;
  for (; first + stride_ - 1 + word_bytes <= text.size(); first += stride_) {
    const std::size_t sample = first + stride_ - 1;
    if (!has_gram_at(text.data() + sample)) [[likely]]
      continue;
    if (const auto match = find_between(text, first, std::min(sample, last_start))) return match;
  }
  const bool can_sample_last = shortest >= word_bytes;
  if (can_sample_last && !has_gram_at(text.data() + last_start)) return std::nullopt;
  return find_between(text, first, last_start);
}

std::size_t SecretPatterns::unfinished(std::string_view text) const {
  const std::size_t longest = patterns_.front().reveal().size();
  for (std::size_t length = std::min(text.size(), longest - 1); length > 0; --length) {
    const std::string_view end = text.substr(text.size() - length);
    if (!first_bytes_[static_cast<unsigned char>(end.front())]) continue;
    for (const Secret& needle : patterns_) {
      if (needle.reveal().size() > length && needle.reveal().starts_with(end)) return length;
    }
  }
  return 0;
}

}  // namespace postern
