#include "sandbox/native/folder_limit.hpp"

#include <condition_variable>

#include <sys/stat.h>

#include "sandbox/native/paths.hpp"

namespace postern::confine {
namespace {

// A folder that the sandbox has made unreadable could hold any amount.
bool holds_more_than(const fs::path& top, std::uint64_t max_bytes, const std::stop_token& stop) {
  std::uint64_t bytes = 0;
  for (std::vector folders{top}; !folders.empty() && !stop.stop_requested();) {
    const fs::path folder = std::move(folders.back());
    folders.pop_back();
    for (const auto& entry : entries_of(folder)) {
      struct stat status{};
      if (lstat(entry.path().c_str(), &status) != 0) continue;
      if (S_ISDIR(status.st_mode)) {
        if (status.st_uid == geteuid() && access(entry.path().c_str(), R_OK | X_OK) != 0 &&
            errno == EACCES)
          return true;
        folders.push_back(entry);
      }
      bytes += status.st_blocks * S_BLKSIZE;
      if (bytes > max_bytes) return true;
    }
  }
  return false;
}

}  // namespace

FolderLimit::FolderLimit(fs::path folder, std::uint64_t max_bytes, std::function<void()> end)
    : thread_([=, this](const std::stop_token& stop) {
        using std::chrono::steady_clock;
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any pause;
        for (auto start = steady_clock::now(); !holds_more_than(folder, max_bytes, stop);
             start = steady_clock::now()) {
          const auto interval = std::max<steady_clock::duration>(4 * (steady_clock::now() - start),
                                                                 std::chrono::milliseconds(250));
          if (pause.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) return;
        }
        was_passed_ = true;
        end();
      }) {}

}  // namespace postern::confine
