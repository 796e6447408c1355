// The values of a JSON text in one flat array, as simdjson's On-Demand parser finds them. Numbers
// are kept as text, so every text in RFC 8259's grammar has a tree. A long text gets a
// SparseIndex instead.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/sparse_index.hpp"

namespace postern::json {

class Tree {
 public:
  static constexpr std::size_t max_dense_bytes = std::size_t{2} << 20;

  // Replaces the content, in linear time. Returns the fault in a text that is not one JSON value.
  // Throws std::bad_alloc.
  std::optional<std::string_view> parse(std::string_view text,
                                        std::size_t sparse_above = max_dense_bytes);

  // An object's children are its keys and values in turn.
  std::uint32_t root() const { return sparse_ ? sparse_->skip_space(0) : 0; }
  std::uint32_t first_in(std::uint32_t container) const {
    return sparse_ ? sparse_->skip_space(container + 1) : container + 1;
  }
  // The next child of the same container. After the last comes `end_of` that container.
  std::uint32_t after(std::uint32_t index) const {
    if (sparse_) return sparse_->after(index);
    const Node& node = nodes_[index];
    return index + 1 + (node.kind == Kind::string ? 0 : node.count);
  }
  std::uint32_t end_of(std::uint32_t container) const {
    return sparse_ ? container + sparse_->node_at(container).size - 1 : after(container);
  }
  Kind kind_at(std::uint32_t index) const {
    return sparse_ ? sparse_->kind_at(index) : nodes_[index].kind;
  }
  Node operator[](std::uint32_t index) const {
    return sparse_ ? sparse_->node_at(index) : nodes_[index];
  }
  std::string_view source(const Node& node) const { return {&text_[node.start + 1], node.size}; }
  // A string's, unescaped.
  std::string_view text(const Node& node) const {
    return {&(node.has_escapes ? unescaped_ : text_)[node.start + 2], node.count};
  }
  std::size_t capacity() const { return capacity_; }

 private:
  class Builder;

  std::vector<Node> nodes_;  // In the order of the text.
  std::optional<SparseIndex> sparse_;
  // In brackets, since On-Demand has another interface for a scalar at the root, and padded.
  std::unique_ptr<char[]> text_;
  std::unique_ptr<char[]> unescaped_;  // Each string that has escapes, at its place in `text_`.
  std::size_t capacity_ = 0;
};

// Up to this size of text, a thread keeps its buffers for the next one.
constexpr std::size_t reused_bytes = std::size_t{64} << 10;

// Valid JSON without white space, with strings and numbers in their shortest form. Nothing if it
// holds a number that does not fit 64 bits, or a lone surrogate.
std::optional<std::string> canonical(std::string_view source);
// Only without white space.
std::string minified(std::string_view source);

}  // namespace postern::json
