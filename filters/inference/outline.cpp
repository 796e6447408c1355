#include "filters/inference/outline.hpp"

#include "base/text.hpp"

namespace postern::inference {
namespace {

constexpr std::size_t max_kept_string = 64;
constexpr std::size_t max_kept_id = 2048;
constexpr std::size_t max_kept_depth = 3;  // As in {"response": {"usage": {...}}}.

}  // namespace

// Past the limit the outline is cut short, and so is no JSON.
void Outline::keep(char c) {
  if (emptied_depth_ == 0 && kept_.size() < max_bytes) kept_ += c;
}

void Outline::in_string(char c) {
  const bool was_escaped = std::exchange(is_escaped_, !is_escaped_ && c == '\\');
  if (c == '"' && !was_escaped) {
    is_in_string_ = false;
    if (string_size_ > string_limit_) kept_.resize(string_start_);
    if (string_size_ <= string_limit_ && emptied_depth_ == 0) string_size_ = 0;
    keep(c);
  } else if (++string_size_ <= string_limit_) {
    keep(c);
  }
}

// Whether the value that has just begun is that of this key.
bool Outline::follows(std::string_view key) const {
  std::string_view before = kept_;
  if (before.size() < key.size() + 4) return false;
  before = before.substr(before.size() - key.size() - 4, key.size() + 3);
  return before.starts_with('"') && before.ends_with("\":") && contains(before, key);
}

// A reply echoes parts of the call, which must not be able to crowd the counts out.
void Outline::open(char c) {
  ++depth_;
  if (emptied_depth_ != 0 || usage_depth_ != 0 || depth_ == 1) return;
  if (c == '[' || depth_ > max_kept_depth) {
    emptied_depth_ = depth_;
  } else if (follows("usage")) {
    usage_depth_ = depth_;
  } else if (!follows("response") && !follows("message") && !follows("timings") &&
             !follows("amazon-bedrock-invocationMetrics")) {
    emptied_depth_ = depth_;
  }
}

void Outline::between_strings(char c) {
  if (static_cast<unsigned char>(c) <= ' ') return;
  // Only now is it known whether the last string was a key.
  const std::size_t last_string = std::exchange(string_size_, 0);
  if (c != ':') text_bytes_ += last_string;
  if (c == '}' || c == ']') {
    if (depth_ == emptied_depth_) emptied_depth_ = 0;
    if (depth_ == usage_depth_) usage_depth_ = 0;
    --depth_;
  }
  keep(c);
  if (c == '{' || c == '[') open(c);
  is_in_string_ = c == '"';
  if (is_in_string_) string_limit_ = follows("id") ? max_kept_id : max_kept_string;
  string_start_ = kept_.size();
}

std::optional<std::string> Outline::next(std::string_view& bytes) {
  while (!bytes.empty()) {
    const char c = bytes.front();
    bytes.remove_prefix(1);
    if (is_in_string_) {
      in_string(c);
    } else if (depth_ > 0 || c == '{') {
      between_strings(c);
      if (depth_ == 0) return std::exchange(kept_, {});
    }
  }
  return std::nullopt;
}

}  // namespace postern::inference
