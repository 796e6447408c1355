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

// `text` is the attempt's body, decoded, and a valid JSON object. It is not copied or kept.
void apply_edits(const Edits& edits, std::string_view text, Attempt& attempt);
// What that sends, in one piece.
std::string edited_text(const Edits& edits, std::string_view text);

}  // namespace postern::inference
