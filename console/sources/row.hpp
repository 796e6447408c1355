// An audit record as the traffic screen lists it, and the filters on those.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "console/sources/inventory.hpp"

namespace postern::console {

struct Row {
  enum class Outcome : std::uint8_t { allowed, refused, audited, failed, open, event };

  std::string instance;
  std::string group;
  std::string id;
  std::string time;
  Outcome outcome = Outcome::allowed;
  std::string line;
  std::string words;  // Its values, in lower case.

  // Nothing if the line is not a whole record.
  static std::optional<Row> parse(std::string_view line, const Instance& source);
  std::size_t bytes() const { return sizeof(Row) + line.size() + words.size(); }
};

std::string_view name_of(Row::Outcome outcome);

struct RowFilter {
  std::string group;
  std::string outcome;
  std::vector<std::string> wanted;  // These two are in lower case.
  std::vector<std::string> unwanted;

  // A row must have each word of `search`, and none of those that start with a minus.
  RowFilter(std::string of_group, std::string of_outcome, std::string_view search);
  bool fits(const Row& row) const;
  // A quick look that saves parsing most lines. The line must be followed by a NUL.
  bool might_fit(std::string_view line) const;

 private:
  std::vector<std::string> in_line_;
};

}  // namespace postern::console
