// The newest records of all logs, in bounded memory, and their counts over the last minutes.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "console/sources/row.hpp"

namespace postern::console {

// Any thread may use it.
class RecentRows {
 public:
  static constexpr std::chrono::seconds bucket_length{5};
  static constexpr std::int64_t bucket_count = 120;

  struct Counts {
    std::uint64_t allowed = 0;
    std::uint64_t refused = 0;
  };
  struct View {
    std::vector<Row> rows;  // The newest first.
    // If not, the logs have older records, and counts before `counted_since` are too low.
    bool has_all = true;
    std::int64_t counted_since = 0;  // In seconds since 1970, as is the next.
    std::int64_t first_bucket = 0;
    std::vector<Counts> buckets;
    std::map<std::string, std::uint64_t> damaged;  // Lines, by log.
  };

  void add_line(std::string_view line, const Instance& source);
  // Some records of before this time, which may be empty, were not read.
  void note_gap(std::string_view time);
  View view(const RowFilter& filter, std::size_t limit) const;

 private:
  using Key = std::pair<std::string, std::uint64_t>;  // The time, and the order of arrival.
  struct Shelf {
    std::map<Key, Row> rows;
    std::size_t bytes = 0;
  };

  void count(const Row& row);
  void remove(Shelf& shelf, const Key& key);

  mutable std::mutex mutex_;
  // Refusals are kept apart, so that a flood of allowed requests does not push them out.
  Shelf allowed_;
  Shelf others_;
  std::map<std::string, Key> open_;  // Flows that have not ended, by id.
  std::uint64_t arrivals_ = 0;
  std::map<std::int64_t, std::map<std::string, Counts>> buckets_;  // By number, then by group.
  bool has_all_ = true;
  std::int64_t counted_since_ = 0;
  std::map<std::string, std::uint64_t> damaged_;
};

}  // namespace postern::console
