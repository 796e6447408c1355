#include "sandbox/project/runs/pruning.hpp"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <ranges>

#include <fcntl.h>
#include <sys/file.h>

#include "base/text.hpp"

namespace postern::runs {
namespace {

using std::chrono::days;

constexpr std::size_t max_runs = 50;
constexpr std::size_t min_runs = 2;  // Of each worktree, whatever their age and size.
constexpr days max_age(30);
constexpr std::int64_t max_old_bytes = std::int64_t{2} << 30;  // Beyond the newest checkpoint.
constexpr std::size_t max_packs = 50;
constexpr std::uintmax_t max_log_bytes = 1 << 30;
constexpr days max_idle_time(90);

bool is_protected(const History& history, const Record& record) {
  const auto is_later = [&](const Record& other) {
    return other.number > record.number && other.scope.root == record.scope.root;
  };
  std::error_code absent;
  return record.state == Record::State::running ||
         (std::cmp_less(std::ranges::count_if(history.records(), is_later), min_runs) &&
          fs::exists(record.scope.root, absent));
}

bool has_changed_nothing(const Record& record) {
  return record.files_changed == 0 && record.refs_changed.empty() && record.lost_objects == 0 &&
         record.state == Record::State::finished;
}

// Whether any went for its age.
bool drop_by_age_and_count(History& history) {
  const auto oldest = milliseconds_now() - max_age / std::chrono::milliseconds(1);
  bool has_expired = false;
  for (const Record& record : std::vector(history.records())) {
    if (record.started >= oldest || is_protected(history, record)) continue;
    history.remove(record.number);
    has_expired = true;
  }
  // So that many harmless runs do not push out the way back from a harmful one.
  for (const bool only_harmless : {true, false}) {
    const auto records = history.records();
    for (const Record& record : records | std::views::take(max_runs / 2)) {
      if (history.records().size() <= max_runs) return has_expired;
      if ((!only_harmless || has_changed_nothing(record)) && !is_protected(history, record))
        history.remove(record.number);
    }
  }
  return has_expired;
}

// Gives the size of the blobs that were not yet in the set.
std::int64_t add_blobs(const History& history, const std::string& name,
                       std::set<std::string>& ids) {
  std::int64_t bytes = 0;
  std::optional<checkpoint::Checkpoint> loaded;
  try {
    loaded = history.load(name);
  } catch (const std::runtime_error&) {
    return 0;  // Nothing can be restored from it.
  }
  for (const auto& entry : loaded->entries) {
    if (entry.kind == checkpoint::Kind::file && ids.insert(entry.content).second)
      bytes += entry.size;
  }
  return bytes;
}

// Drops the oldest runs until the rest fit, and then the blobs that none of them has.
void compact(History& history) {
  std::set<std::string> ids;
  std::set<std::string> names{""};
  std::optional<std::int64_t> room;
  const auto records = history.records();
  for (const Record& record : records | std::views::reverse) {
    auto more = ids;
    std::int64_t bytes = 0;
    for (const auto& name : {record.before, record.after})
      bytes += names.contains(name) ? 0 : add_blobs(history, name, more);
    if (room) *room -= bytes;
    if (room && *room < 0 && !is_protected(history, record)) {
      history.remove(record.number);
      continue;
    }
    if (!room && bytes > 0) room = max_old_bytes;
    ids = std::move(more);
    names.insert({record.before, record.after});
  }
  history.blobs().keep_only(ids);
}

bool is_in_use(const fs::path& log) {
  const auto process = parse_unsigned(cut(log.stem().native(), '-').second);
  return process && *process > 0 && *process < (1U << 30) &&
         kill(static_cast<pid_t>(*process), 0) == 0;
}

void prune_logs(const fs::path& folder) {
  std::vector<std::pair<fs::file_time_type, fs::path>> logs;
  std::error_code gone;
  for (const auto& file : fs::directory_iterator(folder, gone)) {
    // As in 20261225T150000Z-812.jsonl. Others are the user's own.
    const std::string name = file.path().filename();
    if (name.find("Z-") == 15 && (name.ends_with(".jsonl") || name.ends_with(".log")))
      logs.emplace_back(file.last_write_time(gone), file);
  }
  std::ranges::sort(logs, std::greater());
  std::uintmax_t total = 0;
  for (const auto& [time, log] : logs) {
    const auto size = fs::file_size(log, gone);
    if (gone) continue;
    total += size;
    const bool is_old = time < fs::file_time_type::clock::now() - max_age;
    if ((is_old || total > max_log_bytes) && !is_in_use(log)) fs::remove(log, gone);
  }
}

void prune_idle_histories(const fs::path& folder) {
  std::error_code gone;
  for (const auto& history : fs::directory_iterator(folder, gone)) {
    const auto is_idle = [&] {
      const auto used = fs::last_write_time(history.path() / "records", gone);
      return !gone && used < fs::file_time_type::clock::now() - max_idle_time;
    };
    if (!is_idle()) continue;
    const Descriptor lock(open(history.path().c_str(), O_RDONLY | O_CLOEXEC));
    if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0 && is_idle()) fs::remove_all(history, gone);
  }
}

}  // namespace

void prune_runs(History& history) {
  const bool has_expired = drop_by_age_and_count(history);
  // Compacting rewrites the store, so it waits until there is something to gain.
  const auto usage = history.blobs().usage();
  if (usage.packs > 0 &&
      (has_expired || usage.packs > max_packs || usage.bytes - usage.largest > max_old_bytes))
    compact(history);
  std::set<fs::path> wanted;
  for (const Record& record : history.records())
    wanted.insert({history.checkpoint_file(record.before), history.checkpoint_file(record.after)});
  for (const auto& file : fs::directory_iterator(history.folder() / "checkpoints")) {
    if (!wanted.contains(file)) fs::remove(file);
  }
}

void prune_state_folder(const fs::path& state_dir) {
  prune_logs(state_dir / "logs");
  prune_idle_histories(state_dir / "runs");
}

}  // namespace postern::runs
