#include "sandbox/project/runs/history.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "sandbox/native/paths.hpp"

namespace postern::runs {
namespace {

using checkpoint::Checkpoint;

constexpr std::string_view version = "1\n";
constexpr fs::perms private_mode = fs::perms::owner_read | fs::perms::owner_write;

// In one call, since a checkpoint has megabytes.
std::optional<std::string> read_file(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return std::nullopt;
  std::string text(status.st_size, '\0');
  if (read(file.get(), text.data(), text.size()) != status.st_size) return std::nullopt;
  return text;
}

Descriptor open_and_lock(const fs::path& folder) {
  make_private_folder(folder);
  Descriptor lock =
      confine::must_open(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open", folder);
  confine::must(TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_EX)), "lock", folder);
  const auto found = read_file(folder / "version");
  if (found && *found != version)
    throw std::runtime_error(folder.string() + " was written by another version of postern");
  if (!found) write_atomically(folder / "version", version, private_mode);
  make_private_folder(folder / "records");
  make_private_folder(folder / "checkpoints");
  return lock;
}

bool is_nearer(const Record& a, const Record& b) {
  return std::pair(a.scope.root.size(), a.started) > std::pair(b.scope.root.size(), b.started);
}

}  // namespace

fs::path history_folder(const fs::path& state_dir, const Project& project) {
  // FNV-1a. Each record names its own worktree, so a collision would harm nothing.
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : project.folder.native())
    hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  std::string name = project.folder.filename().string().substr(0, 60);
  std::erase_if(name, [](char c) { return !is_alnum(c) && c != '-'; });
  return fs::absolute(state_dir) / "runs" / fmt::format("{}-{:016x}", name, hash);
}

std::vector<Record> read_records(const fs::path& folder) {
  std::vector<Record> records;
  std::error_code absent;
  for (const auto& file : fs::directory_iterator(folder / "records", absent)) {
    if (!parse_unsigned(file.path().filename().native())) continue;
    if (auto record = parse_record(read_file(file).value_or("")))
      records.push_back(std::move(*record));
  }
  std::ranges::sort(records, {}, &Record::number);
  return records;
}

const Record* last_run_around(const std::vector<Record>& records, const fs::path& working_folder) {
  const Record* last = nullptr;
  for (const Record& record : records) {
    if (confine::is_within(working_folder, record.scope.root) &&
        (last == nullptr || record.scope.root.size() >= last->scope.root.size()))
      last = &record;
  }
  return last;
}

fs::path find_history(const fs::path& state_dir, const Project& project,
                      const fs::path& working_folder) {
  std::error_code absent;
  const fs::path own = history_folder(state_dir, project);
  fs::path found = fs::exists(own, absent) ? own : "";
  std::optional<Record> best;
  for (const auto& folder : fs::directory_iterator(own.parent_path(), absent)) {
    const auto records = read_records(folder);
    const Record* last = last_run_around(records, working_folder);
    if (last == nullptr || (best && !is_nearer(*last, *best))) continue;
    // A run in a folder above is not this project's, unless it could change this one.
    if (last->before.empty() && folder != own && last->scope.root != working_folder) continue;
    best = *last;
    found = folder;
  }
  return found;
}

History::History(fs::path folder, const fs::path& worktree)
    : folder_(std::move(folder)),
      lock_(open_and_lock(folder_)),
      blobs_({folder_ / "blobs.git", worktree}),
      records_(read_records(folder_)) {}

fs::path History::record_file(std::int64_t number) const {
  return folder_ / "records" / std::to_string(number);
}

const Record* History::find(std::int64_t number) const {
  const auto found = std::ranges::find(records_, number, &Record::number);
  return found == records_.end() ? nullptr : &*found;
}

void History::save(const Record& record) {
  write_atomically(record_file(record.number), serialize(record), private_mode);
  const auto place = std::ranges::lower_bound(records_, record.number, {}, &Record::number);
  if (place != records_.end() && place->number == record.number) {
    *place = record;
  } else {
    records_.insert(place, record);
  }
  if (std::error_code gone; record.state != Record::State::running)
    fs::remove(record_file(record.number) += ".lock", gone);
}

void History::remove(std::int64_t number) {
  fs::remove(record_file(number));
  fs::remove(record_file(number) += ".lock");
  std::erase_if(records_, [&](const Record& record) { return record.number == number; });
}

Descriptor History::mark_running(std::int64_t number) const {
  const fs::path file = record_file(number) += ".lock";
  Descriptor lock =
      confine::must_open(open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), "make", file);
  confine::must(flock(lock.get(), LOCK_EX | LOCK_NB), "lock", file);
  return lock;
}

bool History::is_running(const Record& record) const {
  if (record.state != Record::State::running) return false;
  const Descriptor lock(
      open((record_file(record.number) += ".lock").c_str(), O_RDONLY | O_CLOEXEC));
  return lock && flock(lock.get(), LOCK_SH | LOCK_NB) != 0;
}

std::vector<Record> History::close_killed_runs() {
  std::vector<Record> killed;
  for (const Record& record : records_) {
    if (record.state == Record::State::running && !is_running(record)) killed.push_back(record);
  }
  for (Record& record : killed) {
    record.state = Record::State::interrupted;
    record.ended = milliseconds_now();
    try {
      if (!record.before.empty()) take_end(record, load(record.before));
    } catch (const std::runtime_error&) {
      record.after.clear();  // `diff` then compares with the present, and says why if it cannot.
    }
    save(record);
  }
  return killed;
}

Checkpoint History::load(const std::string& name) const {
  auto loaded = checkpoint::parse(read_file(checkpoint_file(name)).value_or(""));
  if (!loaded) throw std::runtime_error(checkpoint_file(name).string() + " is missing or damaged");
  return std::move(*loaded);
}

Checkpoint History::capture(checkpoint::CaptureRequest request) {
  // Either may lie inside the worktree.
  for (const auto& own : {folder_.parent_path().parent_path(), user_config_dir()})
    request.hidden.insert(fs::weakly_canonical(own));
  blobs_.remove_drafts();
  try {
    return checkpoint::capture(request, blobs_);
  } catch (const std::runtime_error&) {
    blobs_.remove_drafts();  // They may be what has filled the disk.
    throw;
  }
}

History::Taken History::take(const std::string& name, checkpoint::CaptureRequest request) {
  Taken last;
  for (const Record& record : records_) {
    if (record.scope.root == request.scope.root && !record.before.empty())
      last.name = record.after.empty() ? record.before : record.after;
  }
  std::optional<Checkpoint> cache;
  if (!last.name.empty() && blobs_.usage().packs > 0)
    cache = checkpoint::parse(read_file(checkpoint_file(last.name)).value_or(""));
  if (cache) request.cache = &*cache;
  last.checkpoint = capture(std::move(request));
  if (cache && cache->entries == last.checkpoint.entries) return last;
  write_atomically(checkpoint_file(name), serialize(last.checkpoint), private_mode);
  return {name, std::move(last.checkpoint)};
}

Checkpoint History::look(const checkpoint::Scope& scope, const Checkpoint& baseline) {
  return capture({.scope = scope, .cache = &baseline, .baseline = &baseline});
}

void History::take_end(Record& record, const Checkpoint& before) {
  const Checkpoint after = look(record.scope, before);
  record.after = record.before;
  if (after.entries == before.entries) return;
  record.after = fmt::format("{}-after", record.number);
  write_atomically(checkpoint_file(record.after), serialize(after), private_mode);
  record.note_changes(compare(before, after, record.scope, blobs_));
}

}  // namespace postern::runs
