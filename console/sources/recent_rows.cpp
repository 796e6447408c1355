#include "console/sources/recent_rows.hpp"

#include <algorithm>
#include <ctime>
#include <ranges>

namespace postern::console {
namespace {

constexpr std::size_t max_shelf_bytes = std::size_t{8} << 20;

// 0 unless it is a record's time.
std::int64_t seconds_of(std::string_view time) {
  std::tm parts{};
  return strptime(std::string(time).c_str(), "%Y-%m-%dT%H:%M:%S", &parts) ? timegm(&parts) : 0;
}

std::int64_t present_bucket() { return std::time(nullptr) / RecentRows::bucket_length.count(); }

}  // namespace

void RecentRows::add_line(std::string_view line, const Instance& source) {
  if (line.find_first_not_of(" \t\r") == line.npos) return;
  auto row = Row::parse(line, source);
  const std::lock_guard lock(mutex_);
  if (!row) {
    ++damaged_[source.audit_log];
    return;
  }
  count(*row);
  using enum Row::Outcome;
  if (const auto begun = open_.find(row->id); begun != open_.end() && row->outcome != event)
    remove(allowed_, Key(begun->second));
  const Key key{row->time, ++arrivals_};
  if (row->outcome == open) open_[row->id] = key;
  Shelf& shelf = row->outcome == allowed || row->outcome == open ? allowed_ : others_;
  shelf.bytes += row->bytes();
  shelf.rows.emplace(key, std::move(*row));
  while (shelf.bytes > max_shelf_bytes) {
    remove(shelf, Key(shelf.rows.begin()->first));
    has_all_ = false;
  }
}

void RecentRows::remove(Shelf& shelf, const Key& key) {
  const auto node = shelf.rows.extract(key);
  shelf.bytes -= node.mapped().bytes();
  if (node.mapped().outcome == Row::Outcome::open) open_.erase(node.mapped().id);
}

void RecentRows::count(const Row& row) {
  if (row.outcome == Row::Outcome::open || row.outcome == Row::Outcome::event) return;
  const std::int64_t first = present_bucket() - bucket_count + 1;
  const std::int64_t bucket = seconds_of(row.time) / bucket_length.count();
  buckets_.erase(buckets_.begin(), buckets_.lower_bound(first));
  if (bucket < first || bucket > first + bucket_count) return;
  Counts& counts = buckets_[bucket][row.group];
  ++(row.outcome == Row::Outcome::refused ? counts.refused : counts.allowed);
}

void RecentRows::note_gap(std::string_view time) {
  const std::lock_guard lock(mutex_);
  has_all_ = false;
  counted_since_ = std::max(counted_since_, seconds_of(time));
}

RecentRows::View RecentRows::view(const RowFilter& filter, std::size_t limit) const {
  const std::int64_t first = present_bucket() - bucket_count + 1;
  const std::lock_guard lock(mutex_);
  View view{.has_all = has_all_,
            .counted_since = counted_since_,
            .first_bucket = first * bucket_length.count(),
            .buckets = std::vector<Counts>(bucket_count),
            .damaged = damaged_};
  auto allowed = allowed_.rows.rbegin();
  auto other = others_.rows.rbegin();
  while (view.rows.size() < limit) {
    const bool has_allowed = allowed != allowed_.rows.rend();
    const bool has_other = other != others_.rows.rend();
    if (!has_allowed && !has_other) break;
    auto& next = has_allowed && (!has_other || allowed->first > other->first) ? allowed : other;
    if (filter.fits(next->second)) view.rows.push_back(next->second);
    ++next;
  }
  for (const auto& [bucket, groups] : buckets_) {
    if (bucket < first || bucket >= first + bucket_count) continue;
    for (const auto& [group, counts] : groups) {
      if (!filter.group.empty() && group != filter.group) continue;
      view.buckets[bucket - first].allowed += counts.allowed;
      view.buckets[bucket - first].refused += counts.refused;
    }
  }
  return view;
}

}  // namespace postern::console
