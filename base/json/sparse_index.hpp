// Finds the values of a long JSON text in the text itself. A node for each value would take eight
// times the size of `[0,0,...]`, so only those have one that would take long to skip. A value is
// known by its offset.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/json/node.hpp"

namespace postern::json {

class SparseIndex {
 public:
  // Checks all of `text`, in linear time, and returns its fault. `unescaped` gets each string that
  // has escapes, at its own offset. Both are padded for simdjson, and must outlive this.
  std::optional<std::string_view> build(std::string_view text, char* unescaped);

  Kind kind_at(std::uint32_t offset) const;
  Node node_at(std::uint32_t offset) const;
  // The first offset from this one on that is not white space.
  std::uint32_t skip_space(std::uint32_t offset) const;
  // Of the next key or value in the same container, or else of that container's closing bracket.
  std::uint32_t after(std::uint32_t offset) const;

 private:
  class Builder;

  const Node& kept_node(std::uint32_t offset) const;
  std::uint32_t end_of(std::uint32_t offset) const;
  std::uint32_t end_of_word(std::uint32_t offset) const;

  std::string_view text_;
  char* unescaped_ = nullptr;
  std::vector<Node> nodes_;  // By their start.
  std::vector<bool> has_node_;
};

}  // namespace postern::json
