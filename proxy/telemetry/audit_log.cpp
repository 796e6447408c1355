#include "proxy/telemetry/audit_log.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <fmt/core.h>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "proxy/telemetry/audit_queue.hpp"
#include "proxy/telemetry/pipe_lock.hpp"

namespace postern {
namespace {

constexpr Metric dropped_records{"postern_audit_dropped_total",
                                 "Audit records that could not be written."};
constexpr std::chrono::seconds patience_at_exit{2};
constexpr std::chrono::milliseconds retry_interval{250};
// With the time that a write takes, this is what a kill can lose.
constexpr std::chrono::milliseconds batch_age{20};
constexpr std::chrono::seconds patience_with_write{1};
constexpr std::chrono::minutes report_interval{1};
constexpr std::size_t recent_block_bytes = std::size_t{32} << 10;
constexpr std::size_t max_recent_bytes = std::size_t{2} << 20;

Descriptor open_log(const std::string& path) {
  Descriptor file(path == "-"
                      ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640));
  if (!file)
    throw std::runtime_error(fmt::format("cannot open the audit log {}: {}", path, error_text()));
  return file;
}

// As a full disk or a kill can leave it.
bool ends_mid_line(const std::string& path) {
  std::error_code absent;
  if (path == "-" || !std::filesystem::is_regular_file(path, absent)) return false;
  // Another server may be in the middle of a write, and then the file grows.
  for (std::streamoff size = -1;; std::this_thread::sleep_for(retry_interval)) {
    std::ifstream file(path);
    char last = '\n';
    file.seekg(-1, std::ios::end).get(last);
    const std::streamoff end = file.tellg();
    if (last == '\n' || std::exchange(size, end) == end) return last != '\n';
  }
}

}  // namespace

// The thread shares this, because it may be stuck in a write when the log is destroyed.
struct AuditLog::State {
  using Clock = std::chrono::steady_clock;

  // Since the last report of them.
  struct Losses {
    std::size_t count = 0;
    Clock::time_point next_report;
  };

  const std::string path;
  const std::size_t max_queued_bytes;
  const bool is_required;
  RefusalBudget refusals;
  std::shared_ptr<Metrics> metrics;
  Counter dropped = metrics->counter(dropped_records);
  std::atomic<bool> is_failing = false;

  // Only the thread touches these.
  Descriptor file = open_log(path);
  bool is_mid_line = ends_mid_line(path);

  std::mutex mutex;
  std::condition_variable changed;
  AuditQueue queue{max_queued_bytes, [this](const IpAddress& source, std::string_view lines) {
                     lose(source, lines, "the audit log is blocked", "audit_queue_bytes");
                   }};
  Clock::time_point write_began;
  std::map<std::pair<IpAddress, std::string_view>, Losses> losses;  // By source and limit.
  std::deque<std::string> recent;
  std::size_t recent_bytes = 0;
  std::uint64_t written_bytes = 0;  // All that has ever been in `recent`.
  bool is_asleep = false;           // Its wait has no timeout.
  bool should_reopen = false;
  bool is_closed = false;

  std::size_t drop(std::string_view lines) const {
    const auto count = static_cast<std::size_t>(std::ranges::count(lines, '\n'));
    dropped.add(static_cast<double>(count));
    return count;
  }

  void lose(const IpAddress& source, std::string_view lines, std::string_view why,
            std::string_view limit) {
    Losses& lost = losses[{source, limit}];
    lost.count += drop(lines);
    const auto now = Clock::now();
    if (now < lost.next_report) return;
    log_error(fmt::format("{}, so records of {} are lost: {} since the last report (limits.{})",
                          why, source == IpAddress() ? "postern's own" : source.text(), lost.count,
                          limit));
    lost = {0, now + report_interval};
    std::erase_if(losses, [&](const auto& one) {
      return one.second.count == 0 && one.second.next_report < now;
    });
  }

  void remember(std::string_view lines) {
    if (recent.empty() || recent.back().size() + lines.size() > recent_block_bytes)
      recent.emplace_back().reserve(recent_block_bytes);
    recent.back() += lines;
    written_bytes += lines.size();
    for (recent_bytes += lines.size(); recent_bytes > max_recent_bytes; recent.pop_front())
      recent_bytes -= recent.front().size();
  }

  void await_work(std::unique_lock<std::mutex>& lock) {
    const auto is_urgent = [&] { return queue.is_urgent() || should_reopen || is_closed; };
    // Under load it is not woken for a batch's first line, which would cost a worker its turn.
    while (!changed.wait_for(lock, batch_age, is_urgent) && queue.bytes() == 0) {
      is_asleep = true;
      changed.wait(lock, [&] { return is_urgent() || queue.bytes() > 0; });
      is_asleep = false;
    }
  }

  void reopen() {
    try {
      file = open_log(path);
      if (path != "-") is_mid_line = ends_mid_line(path);
    } catch (const std::runtime_error& error) {
      log_error(fmt::format("{}; the old file is kept", error.what()));
    }
  }

  // Gives what is to be tried again.
  std::string_view write_out(std::string_view lines) {
    // A line that was cut short must not spoil the next one.
    std::string_view line_end = is_mid_line ? "\n" : "";
    std::string_view left = lines;
    const PipeLock turn(file.get());
    const bool worked = write_all(file.get(), line_end) && write_all(file.get(), left);
    if (!worked && !is_failing) {
      log_error(fmt::format("the audit log cannot be written, so {}: {}",
                            is_required ? "traffic is refused" : "records are lost", error_text()));
    }
    if (worked && is_failing) log_info("the audit log is being written again");
    is_failing = !worked;
    const auto written = lines.substr(0, lines.size() - left.size());
    is_mid_line = !line_end.empty() || (!written.empty() && !written.ends_with('\n'));
    if (is_required) return lines.substr(written.rfind('\n') + 1);
    drop(left);
    return {};
  }

  void run() {
    std::unique_lock lock(mutex);
    std::string_view left;
    while (true) {
      if (left.empty()) {
        await_work(lock);
        left = queue.begin_batch();
        if (left.empty() && is_closed) return;
        write_began = Clock::now();
      } else {
        changed.wait_for(lock, retry_interval, [&] { return should_reopen; });
      }
      const bool reopens = std::exchange(should_reopen, false);
      const bool writes = !left.empty();
      lock.unlock();
      if (reopens) reopen();
      if (writes) left = write_out(left);
      lock.lock();
      if (writes && is_failing) queue.fail_waiters();
      if (left.empty()) queue.end_batch();
      if (is_closed) changed.notify_all();
    }
  }
};

AuditLog::AuditLog(const Settings& settings, std::shared_ptr<Metrics> metrics)
    : state_(new State{
          settings.audit_log, settings.limits.audit_queue_bytes, settings.audit_required,
          RefusalBudget(settings.limits.refusal_log_bytes_per_source), std::move(metrics)}) {
  std::thread([state = state_] { state->run(); }).detach();
}

AuditLog::~AuditLog() {
  std::unique_lock lock(state_->mutex);
  state_->queue.forget_waiters();
  state_->is_closed = true;
  state_->changed.notify_all();
  if (!state_->changed.wait_for(lock, patience_at_exit,
                                [&] { return state_->queue.bytes() == 0; })) {
    log_error("the audit log is blocked, and its last records are lost");
  }
}

void AuditLog::write(const IpAddress& source, std::string_view lines, OnWritten on_written) {
  State& state = *state_;
  const std::lock_guard lock(state.mutex);
  const bool was_urgent = state.queue.is_urgent();
  const bool was_empty = state.queue.bytes() == 0;
  state.remember(lines);
  state.queue.push(source, lines, std::move(on_written));
  if ((state.is_asleep && was_empty) || (state.queue.is_urgent() && !was_urgent))
    state.changed.notify_all();
}

void AuditLog::write_refusal(const IpAddress& source, std::string_view lines) {
  if (state_->refusals.spend(source, lines.size())) return write(source, lines);
  const std::lock_guard lock(state_->mutex);
  state_->lose(source, lines, "refusals flood the audit log", "refusal_log_bytes_per_source");
}

RefusalPace AuditLog::pace_of(const IpAddress& source) const {
  return state_->refusals.pace_of(source);
}

void AuditLog::remember(std::string_view lines) {
  const std::lock_guard lock(state_->mutex);
  state_->remember(lines);
}

void AuditLog::reopen() {
  const std::lock_guard lock(state_->mutex);
  state_->should_reopen = true;
  state_->changed.notify_all();
}

// A file that is only slower than one source's flood still serves the others.
bool AuditLog::blocks_traffic() const {
  State& state = *state_;
  if (!state.is_required) return false;
  const std::lock_guard lock(state.mutex);
  return state.is_failing || (state.queue.bytes() > state.max_queued_bytes / 4 &&
                              State::Clock::now() > state.write_began + patience_with_write);
}

bool AuditLog::blocks_traffic(const IpAddress& source) const {
  State& state = *state_;
  if (!state.is_required) return false;
  const std::lock_guard lock(state.mutex);
  return state.is_failing || state.queue.is_over_share(source);
}

std::string AuditLog::recent(std::uint64_t& cursor) const {
  const std::lock_guard lock(state_->mutex);
  const std::uint64_t unseen = state_->written_bytes - std::exchange(cursor, state_->written_bytes);
  std::size_t seen = state_->recent_bytes - std::min<std::uint64_t>(unseen, state_->recent_bytes);
  std::string lines;
  for (const std::string& block : state_->recent) {
    const std::size_t skipped = std::min(seen, block.size());
    lines.append(block, skipped);
    seen -= skipped;
  }
  return lines;
}

}  // namespace postern
