#include "sandbox/project/run_index.hpp"

#include <chrono>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "base/text.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

// A project has the same name here as among the configurations.
fs::path index_of(const Project& project, const fs::path& state_dir) {
  return state_dir / "index/v1" /
         project.config_file().parent_path().lexically_relative(user_config_dir() / "projects");
}

Descriptor open_folder(const fs::path& folder) {
  return Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

void remove_if_log_is_gone(const IndexedRun& run) {
  std::error_code error;
  if (!fs::is_regular_file(run.audit_log(), error)) fs::remove_all(run.folder, error);
}

}  // namespace

fs::path IndexedRun::audit_log() const {
  std::error_code gone;
  return fs::read_symlink(folder / "log", gone);
}

fs::path IndexedRun::control_dir() const {
  std::error_code has_no_name;
  const auto named = fs::read_symlink(folder / "control", has_no_name);
  return has_no_name ? folder : named;
}

bool IndexedRun::is_running() const {
  const Descriptor probe = open_folder(folder);
  return probe && flock(probe.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

RunRegistration::RunRegistration(const Project& project, const fs::path& state_dir,
                                 const fs::path& audit_log, const fs::path& named_dir) {
  for (const IndexedRun& run : indexed_runs(project, state_dir)) {
    if (!run.is_running()) remove_if_log_is_gone(run);
  }
  const fs::path index = index_of(project, state_dir);
  make_private_folder(index);
  // It gets its name only once it is locked and whole.
  std::string draft = index / ".XXXXXX";
  if (mkdtemp(draft.data()) != nullptr) lock_ = open_folder(draft);
  if (!lock_ || flock(lock_.get(), LOCK_EX) != 0)
    throw std::runtime_error(fmt::format("cannot write in {}: {}", index.string(), error_text()));
  fs::create_symlink(fs::absolute(audit_log), fs::path(draft) / "log");
  if (!named_dir.empty()) fs::create_symlink(fs::absolute(named_dir), fs::path(draft) / "control");
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  run_.folder = index / fmt::format("{:020}{}", now.count(), fs::path(draft).filename().string());
  fs::rename(draft, run_.folder);
}

RunRegistration::~RunRegistration() {
  std::error_code harmless;
  fs::remove(run_.folder / "control.sock", harmless);
  remove_if_log_is_gone(run_);
}

std::vector<IndexedRun> indexed_runs(const Project& project, const fs::path& state_dir) {
  std::vector<IndexedRun> runs;
  std::error_code none;
  for (const auto& entry : fs::directory_iterator(index_of(project, state_dir), none)) {
    if (is_digit(entry.path().filename().native().front())) runs.push_back({entry.path()});
  }
  std::ranges::sort(runs, {}, &IndexedRun::folder);
  return runs;
}

std::vector<IndexedRun> all_indexed_runs(const fs::path& state_dir) {
  std::vector<IndexedRun> runs;
  std::error_code gone;
  for (fs::recursive_directory_iterator entry(state_dir / "index/v1", gone), end;
       !gone && entry != end; entry.increment(gone)) {
    // A project's long name goes on in folders that start with a percent sign.
    if (entry.depth() == 0 || entry->path().filename().native().starts_with('%')) continue;
    entry.disable_recursion_pending();
    if (is_digit(entry->path().filename().native().front())) runs.push_back({entry->path()});
  }
  std::ranges::sort(runs, {}, &IndexedRun::folder);
  return runs;
}

std::vector<IndexedRun> running_sandboxes(const fs::path& state_dir) {
  auto runs = all_indexed_runs(state_dir);
  std::erase_if(runs, [](const IndexedRun& run) { return !run.is_running(); });
  return runs;
}

}  // namespace postern
