// Changes to a JSON body that leave all its other bytes as they are.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "filters/attempt.hpp"

namespace postern::inference {

// From the root down, the index of each member or item that leads to a value.
using JsonPath = std::vector<std::size_t>;

struct Edits {
  // New JSON for each value, or nothing to remove it.
  std::map<JsonPath, std::optional<std::string>> changes;
  std::vector<std::string> new_members;  // For the root, as `"key":value`.

  bool empty() const { return changes.empty() && new_members.empty(); }
  // Replaces the root's member at `index`, or adds one.
  void set(std::optional<std::size_t> index, std::string_view key, std::string json);
};

// Edits as ranges of bytes, so that they can be made while the body streams.
struct Splices {
  struct Splice {
    std::size_t start;
    std::size_t end;
    std::string text;
  };
  std::vector<Splice> list;  // In order, and none overlaps another.
  std::size_t edited_size = 0;
};

// `text` is the body, decoded, and a valid JSON object.
Splices locate_edits(const Edits& edits, std::string_view text);
// `splices` must outlive the attempt, whose body is decoded.
void apply_edits(const Splices& splices, Attempt& attempt);
// What that sends, in one piece.
std::string edited_text(const Edits& edits, std::string_view text);

}  // namespace postern::inference
