#include "proxy/control/watcher.hpp"

#include <array>

#include <sys/inotify.h>

namespace postern {
namespace {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

}  // namespace

Watcher::Watcher(std::vector<Input> inputs, bool watches)
    : events_(watches ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1) {
  if (watches && !events_) {
    throw std::runtime_error("cannot watch files (" + error_text() +
                             "); raise fs.inotify.max_user_instances");
  }
  watch(std::move(inputs));
}

void Watcher::watch(std::vector<Input> inputs) {
  read_events();
  inputs_ = std::move(inputs);
  if (!is_watching()) return;
  auto stale = std::exchange(watched_, {});
  for (const Input& input : inputs_) {
    // The folder tells of a file that is made anew, and the file of writes through a bind mount.
    const fs::path file = resolved(input.path);
    for (const fs::path& path : {file, file.parent_path()}) {
      const int number = inotify_add_watch(events_.get(), path.c_str(),
                                           IN_MODIFY | IN_CLOSE_WRITE | IN_MOVE | IN_DELETE);
      if (number >= 0) watched_[number] = path;
      stale.erase(number);
    }
  }
  for (const auto& [number, path] : stale) inotify_rm_watch(events_.get(), number);
}

void Watcher::read_events() {
  if (!is_watching()) return;
  alignas(inotify_event) std::array<char, 16384> buffer;
  for (ssize_t size = 0; (size = read(events_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* next = buffer.data(); next < buffer.data() + size;) {
      const auto& event = *reinterpret_cast<const inotify_event*>(next);
      next += sizeof event + event.len;
      if ((event.mask & IN_Q_OVERFLOW) != 0) being_written_.clear();
      const auto place = watched_.find(event.wd);
      if (place == watched_.end()) continue;
      const fs::path path = event.len == 0 ? place->second : place->second / event.name;
      if ((event.mask & IN_MODIFY) != 0) {
        being_written_.insert(path);
      } else {
        being_written_.erase(path);
      }
    }
  }
}

std::vector<Input> Watcher::current() const {
  std::vector<Input> now;
  now.reserve(inputs_.size());
  for (const Input& input : inputs_) now.push_back(Input::of(input.path));
  return now;
}

bool Watcher::has_settled_change() {
  read_events();
  const auto before = std::exchange(last_seen_, current());
  return is_watching() && last_seen_ != inputs_ && last_seen_ == before;
}

void Watcher::forget_stamps() {
  for (Input& input : inputs_) input.stamp = "unknown";
}

std::optional<fs::path> Watcher::unfinished() {
  read_events();
  for (const Input& input : inputs_) {
    std::error_code is_no_folder;
    auto files = yaml_files_in(input.path, is_no_folder);
    files.push_back(input.path);
    for (const auto& file : files) {
      if (being_written_.contains(resolved(file))) return file;
    }
  }
  return std::nullopt;
}

}  // namespace postern
