#include "proxy/telemetry/audit_log.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <fstream>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "proxy/telemetry/pipe_lock.hpp"

namespace postern {
namespace {

constexpr Metric dropped_records{"postern_audit_dropped_total",
                                 "Audit records that could not be written."};
constexpr std::chrono::seconds patience_at_exit{2};
constexpr std::chrono::milliseconds retry_interval{250};
// With the time that a write takes, this is what a kill can lose.
constexpr std::chrono::milliseconds batch_age{20};
constexpr std::size_t batch_bytes = std::size_t{64} << 10;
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
  using Batch = std::shared_ptr<const std::string>;

  const std::string path;
  const std::size_t max_queued_bytes;
  const bool is_required;
  std::shared_ptr<Metrics> metrics;
  Counter dropped = metrics->counter(dropped_records);
  std::atomic<bool> is_failing = false;
  std::atomic<std::size_t> queued_bytes = 0;

  // Only the thread touches these.
  Descriptor file = open_log(path);
  bool is_mid_line = ends_mid_line(path);

  std::mutex mutex;
  std::condition_variable changed;
  std::string gathered;
  std::deque<Batch> queue;
  std::deque<std::pair<Batch, OnWritten>> awaited;  // In the queue's order.
  std::deque<Batch> recent;
  std::size_t recent_bytes = 0;
  std::uint64_t batches = 0;
  bool is_overflowing = false;
  bool is_asleep = false;  // Its wait has no timeout.
  bool should_reopen = false;
  bool is_closed = false;

  void drop(std::string_view lines) const {
    dropped.add(static_cast<double>(std::count(lines.begin(), lines.end(), '\n')));
  }

  void remember(const Batch& batch) {
    ++batches;
    recent_bytes += recent.emplace_back(batch)->size();
    for (; recent_bytes > max_recent_bytes; recent.pop_front())
      recent_bytes -= recent.front()->size();
  }

  // Queues the lines that have been gathered. Null if there were none, or no room for them.
  Batch end_batch() {
    if (gathered.empty()) return nullptr;
    auto batch = std::make_shared<const std::string>(gathered);
    gathered.clear();
    remember(batch);

    if (queued_bytes == 0) is_overflowing = false;
    if (queued_bytes + batch->size() > max_queued_bytes) {
      if (!std::exchange(is_overflowing, true))
        log_error("the audit log is blocked, so records are lost (limits.audit_queue_bytes)");
      drop(*batch);
      return nullptr;
    }
    queued_bytes += queue.emplace_back(batch)->size();
    changed.notify_all();
    return batch;
  }

  // After a try at writing this batch.
  void tell_waiters(const Batch& batch) {
    for (; !awaited.empty() && (is_failing || awaited.front().first == batch); awaited.pop_front())
      awaited.front().second(!is_failing);
  }

  void await_work(std::unique_lock<std::mutex>& lock) {
    const auto is_urgent = [&] { return !queue.empty() || should_reopen || is_closed; };
    // Under load it is not woken for a batch's first line, which would cost a worker its turn.
    while (!changed.wait_for(lock, batch_age, is_urgent) && gathered.empty()) {
      is_asleep = true;
      changed.wait(lock, [&] { return is_urgent() || !gathered.empty(); });
      is_asleep = false;
    }
    if (queue.empty()) end_batch();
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
    Batch batch;
    std::string_view left;
    while (true) {
      if (left.empty()) {
        await_work(lock);
      } else {
        changed.wait_for(lock, retry_interval, [&] { return should_reopen; });
      }
      if (left.empty() && queue.empty() && is_closed) return;
      if (left.empty() && !queue.empty()) {
        left = *(batch = std::move(queue.front()));
        queue.pop_front();
      }
      const bool reopens = std::exchange(should_reopen, false);
      const std::size_t size = left.size();
      lock.unlock();
      if (reopens) reopen();
      if (!left.empty()) left = write_out(left);
      lock.lock();
      queued_bytes -= size - left.size();
      if (size > 0) tell_waiters(batch);
      if (is_closed) changed.notify_all();
    }
  }
};

AuditLog::AuditLog(const Settings& settings, std::shared_ptr<Metrics> metrics)
    : state_(new State{settings.audit_log, settings.limits.audit_queue_bytes,
                       settings.audit_required, std::move(metrics)}) {
  std::thread([state = state_] { state->run(); }).detach();
}

AuditLog::~AuditLog() {
  std::unique_lock lock(state_->mutex);
  state_->awaited.clear();
  state_->end_batch();
  state_->is_closed = true;
  state_->changed.notify_all();
  if (!state_->changed.wait_for(lock, patience_at_exit,
                                [&] { return state_->queued_bytes == 0; })) {
    log_error("the audit log is blocked, and its last records are lost");
  }
}

void AuditLog::write(std::string_view lines, OnWritten on_written) {
  State& state = *state_;
  const std::lock_guard lock(state.mutex);
  if (state.is_asleep && state.gathered.empty()) state.changed.notify_all();
  state.gathered += lines;
  if (!on_written && state.gathered.size() < batch_bytes) return;
  auto batch = state.end_batch();
  if (!on_written) return;
  if (!batch) return on_written(false);
  state.awaited.emplace_back(std::move(batch), std::move(on_written));
}

void AuditLog::remember(std::string lines) {
  const std::lock_guard lock(state_->mutex);
  state_->remember(std::make_shared<const std::string>(std::move(lines)));
}

void AuditLog::reopen() {
  const std::lock_guard lock(state_->mutex);
  state_->should_reopen = true;
  state_->changed.notify_all();
}

// The other half of the queue is for the records of exchanges that are under way.
bool AuditLog::blocks_traffic() const {
  return state_->is_required &&
         (state_->is_failing || state_->queued_bytes > state_->max_queued_bytes / 2);
}

std::string AuditLog::recent(std::uint64_t& cursor) const {
  const std::lock_guard lock(state_->mutex);
  state_->end_batch();
  const auto& kept = state_->recent;
  const auto count = std::min<std::uint64_t>(
      state_->batches - std::exchange(cursor, state_->batches), kept.size());
  std::string lines;
  for (std::size_t index = kept.size() - count; index < kept.size(); ++index) lines += *kept[index];
  return lines;
}

}  // namespace postern
