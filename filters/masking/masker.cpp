#include "filters/masking/masker.hpp"

#include <algorithm>

namespace postern {
namespace {

constexpr char cover = '*';

// Overlapping ones too, since covering one must not hide another from the search.
std::vector<SecretPatterns::Match> find_all(const Masks& masks, std::string_view text) {
  std::vector<SecretPatterns::Match> matches;
  for (const auto& patterns : masks) {
    for (auto match = patterns->find(text); match; match = patterns->find(text, match->start + 1))
      matches.push_back(*match);
  }
  return matches;
}

void overwrite(std::string& text, const std::vector<SecretPatterns::Match>& matches) {
  for (const auto [start, end] : matches) {
    if (start < text.size())
      std::fill_n(text.data() + start, std::min(end, text.size()) - start, cover);
  }
}

}  // namespace

std::optional<std::string> masked(const Masks& masks, std::string_view text) {
  const auto matches = find_all(masks, text);
  if (matches.empty()) return std::nullopt;
  std::string result(text);
  overwrite(result, matches);
  return result;
}

std::string_view Masker::feed(std::string_view bytes, bool is_last) {
  const bool is_joined = !held_.empty();
  const std::string_view text = is_joined ? output_.assign(held_).append(bytes) : bytes;
  std::size_t ready = text.size();
  if (!is_last) {
    for (const auto& patterns : masks_)
      ready = std::min(ready, text.size() - patterns->unfinished(text));
  }
  auto matches = find_all(masks_, text);
  if (overwrite_ > 0) matches.push_back({0, overwrite_});
  held_.assign(text.substr(ready));
  overwrite_ = 0;
  if (matches.empty()) return text.substr(0, ready);

  has_masked_ = true;
  for (const auto [start, end] : matches) {
    if (start <= ready && end > ready) overwrite_ = std::max(overwrite_, end - ready);
  }
  if (!is_joined) output_.assign(bytes);
  output_.resize(ready);
  overwrite(output_, matches);
  return output_;
}

std::string Masker::held_text() const {
  std::string text = masked(masks_, held_).value_or(held_);
  overwrite(text, {{0, overwrite_}});
  return text;
}

}  // namespace postern
