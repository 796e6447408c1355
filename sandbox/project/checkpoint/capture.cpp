#include "sandbox/project/checkpoint/capture.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "sandbox/native/paths.hpp"

namespace postern::checkpoint {
namespace {

constexpr int max_attempts = 3;
constexpr std::int64_t nanoseconds_a_second = 1'000'000'000;

// The clock that files get their times from.
std::int64_t file_time_now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return now.tv_sec * nanoseconds_a_second + now.tv_nsec;
}

// Whether it could be written again without a change to its ctime. Some file systems round that.
bool is_racy(const Entry& entry, std::int64_t start) {
  return entry.ctime +
             (entry.ctime % (nanoseconds_a_second / 100) == 0 ? 2 * nanoseconds_a_second : 0) >=
         start;
}

// False if a file went away or shrank meanwhile.
bool copy_files(const std::vector<Entry*>& files, const BlobStore& store, bool compresses) {
  if (files.empty()) return true;
  BlobWriter writer(store, compresses);
  std::vector<Entry*> sent;
  bool is_steady = true;
  for (Entry* entry : files) {
    BorrowedRights rights;
    if ((entry->mode & S_IRUSR) == 0) rights.add(entry->path, S_IRUSR);
    const Descriptor file(confine::open_without_links(entry->path, O_RDONLY | O_NONBLOCK));
    const bool is_forbidden = !file && (errno == EACCES || errno == EPERM);
    if (!file && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
      confine::must(-1, "open", entry->path);
    struct stat status{};
    if (file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode)) {
      // It may have been replaced since it was listed.
      if (status.st_size <= 2 * entry->size + (1 << 20)) entry->size = status.st_size;
      sent.push_back(entry);
      if (writer.add(file, entry->size) && entry->size == status.st_size) continue;
    }
    entry->kind = Kind::unreadable;
    is_steady &= is_forbidden;
  }
  auto ids = writer.finish();
  for (std::size_t i = 0; i < sent.size(); ++i) {
    if (sent[i]->kind == Kind::file) sent[i]->content = std::move(ids[i]);
  }
  return is_steady;
}

}  // namespace

Checkpoint capture(const CaptureRequest& request, const BlobStore& store) {
  IgnoredPaths ignored(store.repository(), request.scope);
  CaptureRequest next = request;
  Checkpoint taken;
  // A `git gc` on the host moves objects into files that were not listed.
  for (int attempt = 1;; ++attempt) {
    BorrowedRights rights;
    const std::int64_t start = file_time_now();
    taken = list_files(next, ignored, rights);
    std::vector<Entry*> objects;
    std::vector<Entry*> others;
    for (Entry& entry : taken.entries) {
      if (entry.kind != Kind::file || !entry.content.empty()) continue;
      (request.scope.is_object(entry.path) ? objects : others).push_back(&entry);
      if (is_racy(entry, start)) entry.ctime = 0;
    }
    const bool are_others_steady = copy_files(others, store, true);
    const bool are_objects_steady = copy_files(objects, store, false);
    if ((are_others_steady && are_objects_steady) || attempt == max_attempts) return taken;
    next.cache = &taken;
  }
}

}  // namespace postern::checkpoint
