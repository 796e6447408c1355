#include "base/json/sparse_index.hpp"

#include <algorithm>

#include <simdjson.h>

#include "base/text.hpp"

namespace postern::json {
namespace {

// A value gets a node if skipping it would take this many steps.
constexpr std::uint32_t most_steps = 64;
// One of these ends the unescaped text of a string that has no node. UTF-8 has neither.
constexpr char exact_end = '\xff';
constexpr char mended_end = '\xfe';

bool ends_word(char c) {
  return c == ',' || c == ']' || c == '}' || c == ':' || c == '[' || c == '{' || c == '"' ||
         is_space(c);
}

}  // namespace

// RFC 8259's grammar. `fault_` is set whenever a step returns false.
class SparseIndex::Builder {
 public:
  explicit Builder(SparseIndex& index) : index_(index), text_(index.text_) {}

  std::optional<std::string_view> build() {
    if (read_value(1) && index_.skip_space(at_) == text_.size()) return std::nullopt;
    return fault_;
  }

 private:
  bool fail(std::string_view why) {
    fault_ = why;
    return false;
  }

  bool is_at(char c) {
    at_ = index_.skip_space(at_);
    return at_ < text_.size() && text_[at_] == c;
  }

  bool takes(char c) {
    const bool is_there = is_at(c);
    at_ += is_there ? 1 : 0;
    return is_there;
  }

  bool read_value(std::size_t depth) {
    if (depth > max_nesting) return fail(fault::depth);
    if (is_at('"')) return read_string();
    if (at_ == text_.size()) return false;
    return text_[at_] == '[' || text_[at_] == '{' ? read_container(depth) : read_word();
  }

  bool read_container(std::size_t depth) {
    const std::uint32_t start = at_++;
    const std::uint32_t saved_before = saved_steps_;
    const bool is_object = text_[start] == '{';
    const char bracket = is_object ? '}' : ']';
    if (!takes(bracket)) {
      do {
        if (is_object && !(is_at('"') && read_string() && takes(':'))) return false;
        if (!read_value(depth + 1)) return false;
      } while (takes(','));
      if (!takes(bracket)) return false;
    }
    const Node node{.start = start, .size = at_ - start, .kind = index_.kind_at(start)};
    if (node.size - (saved_steps_ - saved_before) >= most_steps) keep(node, saved_before);
    return true;
  }

  bool read_string() {
    Node node{.start = at_, .size = 0, .kind = Kind::string};
    std::size_t end = std::size_t{at_} + 1;
    for (; end < text_.size() && text_[end] != '"'; ++end) {
      if (static_cast<unsigned char>(text_[end]) < ' ') return fail(fault::control);
      if (text_[end] != '\\') continue;
      node.has_escapes = true;
      ++end;
    }
    if (end >= text_.size()) return fail(fault::unclosed);
    at_ = static_cast<std::uint32_t>(end + 1);
    node.size = at_ - node.start;
    node.count = node.size - 2;
    if (node.has_escapes) {
      char* place = index_.unescaped_ + node.start + 1;
      if (!unescape(text_.substr(node.start, node.size), place, node)) return fail(fault::escape);
      place[node.count] = node.has_lone_surrogate ? mended_end : exact_end;
    }
    if (node.size >= most_steps) keep(node, saved_steps_);
    return true;
  }

  bool read_word() {
    const std::string_view word = text_.substr(at_, index_.end_of_word(at_) - at_);
    at_ += static_cast<std::uint32_t>(word.size());
    if (word.empty()) return false;
    if (word.front() == '-' || is_digit(word.front()))
      return is_number(word) || fail(fault::number);
    return word == "null" || word == "true" || word == "false" || fail(fault::word);
  }

  void keep(const Node& node, std::uint32_t saved_before) {
    index_.nodes_.push_back(node);
    index_.has_node_[node.start] = true;
    saved_steps_ = saved_before + node.size - 1;
  }

  SparseIndex& index_;
  std::string_view text_;
  std::uint32_t at_ = 0;
  std::uint32_t saved_steps_ = 0;  // By the nodes so far, for one who skips from the start.
  std::string_view fault_ = fault::structure;
};

std::optional<std::string_view> SparseIndex::build(std::string_view text, char* unescaped) {
  if (text.size() >= UINT32_MAX) return fault::length;
  if (!simdjson::validate_utf8(text)) return fault::encoding;
  text_ = text;
  unescaped_ = unescaped;
  has_node_.assign(text.size(), false);
  if (const auto why = Builder(*this).build()) return why;
  std::ranges::sort(nodes_, {}, &Node::start);
  return std::nullopt;
}

Kind SparseIndex::kind_at(std::uint32_t offset) const {
  switch (text_[offset]) {
    case '{': return Kind::object;
    case '[': return Kind::array;
    case '"': return Kind::string;
    case 'n': return Kind::null;
    case 't':
    case 'f': return Kind::boolean;
    default: return Kind::number;
  }
}

const Node& SparseIndex::kept_node(std::uint32_t offset) const {
  return *std::ranges::lower_bound(nodes_, offset, {}, &Node::start);
}

Node SparseIndex::node_at(std::uint32_t offset) const {
  if (has_node_[offset]) return kept_node(offset);
  Node node{.start = offset, .size = end_of(offset) - offset, .kind = kind_at(offset)};
  if (node.kind != Kind::string) return node;
  node.count = node.size - 2;
  node.has_escapes = text_.substr(offset, node.size).find('\\') != std::string_view::npos;
  if (!node.has_escapes) return node;
  const char* place = unescaped_ + offset + 1;
  for (node.count = 0; place[node.count] != exact_end && place[node.count] != mended_end;)
    ++node.count;
  node.has_lone_surrogate = place[node.count] == mended_end;
  return node;
}

std::uint32_t SparseIndex::skip_space(std::uint32_t offset) const {
  while (offset < text_.size() && is_space(text_[offset])) ++offset;
  return offset;
}

std::uint32_t SparseIndex::end_of_word(std::uint32_t offset) const {
  while (offset < text_.size() && !ends_word(text_[offset])) ++offset;
  return offset;
}

std::uint32_t SparseIndex::end_of(std::uint32_t offset) const {
  if (!ends_word(text_[offset])) return end_of_word(offset);
  std::size_t depth = 0;
  do {
    const char c = text_[offset];
    if ((c == '"' || c == '[' || c == '{') && has_node_[offset]) {
      offset += kept_node(offset).size;
      continue;
    }
    if (c == '"') {
      for (++offset; text_[offset] != '"';) offset += text_[offset] == '\\' ? 2 : 1;
    }
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    ++offset;
  } while (depth > 0);
  return offset;
}

std::uint32_t SparseIndex::after(std::uint32_t offset) const {
  offset = skip_space(end_of(offset));
  return text_[offset] == ',' || text_[offset] == ':' ? skip_space(offset + 1) : offset;
}

}  // namespace postern::json
