#include "proxy/telemetry/audit_queue.hpp"

#include <algorithm>

namespace postern {
namespace {

// What one source may add to a batch. A neighbour's record waits for no more than twice that.
constexpr std::size_t turn_bytes = std::size_t{64} << 10;

}  // namespace

bool AuditQueue::make_room(const IpAddress& source, std::size_t bytes) {
  while (bytes_ + bytes > max_bytes_) {
    const auto longest =
        std::ranges::max_element(backlogs_, {}, [](const auto& one) { return one.second.bytes; });
    if (longest == backlogs_.end() || longest->first == source) return false;
    Backlog& backlog = longest->second;
    const Entry newest = std::move(backlog.entries.back());
    backlog.entries.pop_back();
    backlog.bytes -= newest.lines.size();
    bytes_ -= newest.lines.size();
    on_dropped_(longest->first, newest.lines);
    if (newest.on_written) newest.on_written(false);
    if (backlog.entries.empty()) backlogs_.erase(longest);
  }
  return true;
}

void AuditQueue::push(const IpAddress& source, std::string_view lines, OnWritten on_written) {
  if (!make_room(source, lines.size())) {
    on_dropped_(source, lines);
    if (on_written) on_written(false);
    return;
  }
  bytes_ += lines.size();
  std::size_t& in_next = in_next_[source];
  if (in_next >= turn_bytes || backlogs_.contains(source)) {
    Backlog& backlog = backlogs_[source];
    backlog.entries.push_back({std::string(lines), std::move(on_written)});
    backlog.bytes += lines.size();
    return;
  }
  in_next += lines.size();
  next_.lines += lines;
  if (on_written) next_.waiters.push_back(std::move(on_written));
}

// Before a single source's turn is over, since a backlog costs more.
bool AuditQueue::is_urgent() const {
  return !next_.waiters.empty() || !backlogs_.empty() || next_.lines.size() >= turn_bytes / 8 * 7;
}

bool AuditQueue::is_over_share(const IpAddress& source) const {
  const auto own = backlogs_.find(source);
  return own != backlogs_.end() && own->second.bytes > max_bytes_ / 2 / backlogs_.size();
}

// Each batch also has a turn of the next source that has a backlog.
std::string_view AuditQueue::begin_batch() {
  std::swap(current_, next_);
  in_next_.clear();
  if (backlogs_.empty()) return current_.lines;
  auto served = backlogs_.upper_bound(last_served_);
  if (served == backlogs_.end()) served = backlogs_.begin();
  last_served_ = served->first;
  auto& [entries, bytes] = served->second;
  for (const std::size_t before = bytes; !entries.empty() && before - bytes < turn_bytes;
       entries.pop_front()) {
    Entry& entry = entries.front();
    current_.lines += entry.lines;
    bytes -= entry.lines.size();
    if (entry.on_written) current_.waiters.push_back(std::move(entry.on_written));
  }
  if (entries.empty()) backlogs_.erase(served);
  return current_.lines;
}

void AuditQueue::end_batch() {
  for (const OnWritten& waiter : std::exchange(current_.waiters, {})) waiter(true);
  bytes_ -= current_.lines.size();
  current_.lines.clear();
}

void AuditQueue::clear_waiters(bool tells_them) {
  const auto clear = [&](OnWritten& waiter) {
    if (const OnWritten told = std::exchange(waiter, nullptr); told && tells_them) told(false);
  };
  for (Batch* batch : {&current_, &next_}) {
    std::ranges::for_each(batch->waiters, clear);
    batch->waiters.clear();
  }
  for (auto& [source, backlog] : backlogs_) {
    for (Entry& entry : backlog.entries) clear(entry.on_written);
  }
}

void AuditQueue::fail_waiters() { clear_waiters(true); }
void AuditQueue::forget_waiters() { clear_waiters(false); }

}  // namespace postern
