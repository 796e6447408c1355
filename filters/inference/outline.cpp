#include "filters/inference/outline.hpp"

#include "base/text.hpp"

namespace postern::inference {
namespace {

constexpr std::size_t max_kept_string = 64;
constexpr std::size_t max_kept_id = 2048;
constexpr std::size_t max_kept_depth = 3;  // As in {"response": {"usage": {...}}}.

}  // namespace

// Past the limit the outline is cut short, and so is no JSON.
void Outline::keep(std::string_view text) {
  if (emptied_depth_ == 0) kept_ += text.substr(0, max_bytes - std::min(max_bytes, kept_.size()));
}

void Outline::add_string(const json::Token& token) {
  std::string_view text = token.text;
  if (token.starts) {
    text_bytes_ += std::exchange(string_size_, 0);
    text.remove_prefix(1);
    keep("\"");
    string_limit_ = follows("id") ? max_kept_id : max_kept_string;
    string_start_ = kept_.size();
  }
  if (token.ends) text.remove_suffix(1);
  string_size_ += text.size();
  if (string_size_ <= string_limit_) keep(text);
  if (!token.ends) return;
  if (string_size_ > string_limit_) kept_.resize(string_start_);
  if (string_size_ <= string_limit_ && emptied_depth_ == 0) string_size_ = 0;
  keep("\"");
}

// Whether the value that has just begun is that of this key.
bool Outline::follows(std::string_view key) const {
  std::string_view before = kept_;
  if (before.size() < key.size() + 4) return false;
  before = before.substr(before.size() - key.size() - 4, key.size() + 3);
  return before.starts_with('"') && before.ends_with("\":") && contains(before, key);
}

// A reply echoes parts of the call, which must not be able to crowd the counts out.
void Outline::open(char bracket, std::size_t depth) {
  if (emptied_depth_ != 0 || usage_depth_ != 0 || depth == 1) return;
  if (depth == 2) is_in_candidates_ = bracket == '[' && follows("candidates");
  if (is_in_candidates_ && depth <= max_kept_depth) return;
  if (bracket == '[' || depth > max_kept_depth) {
    emptied_depth_ = depth;
  } else if (follows("usage") || follows("usageMetadata")) {
    usage_depth_ = depth;
  } else if (!follows("response") && !follows("message") && !follows("timings") &&
             !follows("amazon-bedrock-invocationMetrics")) {
    emptied_depth_ = depth;
  }
}

void Outline::add_other(const json::Token& token) {
  using enum json::Token::Kind;
  if (token.kind == other) {
    for (const char c : token.text) {
      if (static_cast<unsigned char>(c) > ' ') keep({&c, 1});
    }
    return;
  }
  // Only now is it known whether the last string was a key.
  const std::size_t last_string = std::exchange(string_size_, 0);
  if (token.kind != colon) text_bytes_ += last_string;
  const std::size_t inside = token.depth + 1;
  if (token.kind == close && inside == emptied_depth_) emptied_depth_ = 0;
  if (token.kind == close && inside == usage_depth_) usage_depth_ = 0;
  keep(token.text);
  if (token.kind == json::Token::Kind::open) Outline::open(token.text.front(), inside);
}

std::optional<std::string> Outline::next(std::string_view& bytes) {
  if (!is_inside_object()) bytes.remove_prefix(std::min(bytes.find('{'), bytes.size()));
  while (!bytes.empty()) {
    const json::Token token = scanner_.next(bytes);
    token.kind == json::Token::Kind::string ? add_string(token) : add_other(token);
    if (!is_inside_object()) return std::exchange(kept_, {});
  }
  return std::nullopt;
}

}  // namespace postern::inference
