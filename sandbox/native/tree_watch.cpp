#include "sandbox/native/tree_watch.hpp"

#include <array>
#include <cstring>
#include <fstream>
#include <memory>

#include <dirent.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "sandbox/native/paths.hpp"

namespace postern::confine {
namespace {

using namespace std::chrono_literals;

constexpr unsigned appearing = IN_CREATE | IN_MOVED_TO;
constexpr unsigned changing = appearing | IN_CLOSE_WRITE | IN_ATTRIB;

// The user's editor needs some too.
std::size_t share_of_watches() {
  std::size_t limit = 8192;
  std::ifstream("/proc/sys/fs/inotify/max_user_watches") >> limit;
  return limit / 4;
}

std::optional<TreeWatch::Type> type_at(int folder, const char* name) {
  struct stat status{};
  if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  if (S_ISDIR(status.st_mode)) return TreeWatch::Type::folder;
  return S_ISLNK(status.st_mode) ? TreeWatch::Type::link : TreeWatch::Type::file;
}

}  // namespace

TreeWatch::TreeWatch(std::vector<fs::path> roots, Visitor visit, Observer observe)
    : roots_(std::move(roots)),
      visit_(std::move(visit)),
      observe_(std::move(observe)),
      inotify_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)),
      max_watches_(share_of_watches()) {}

void TreeWatch::watch(const std::string& folder, unsigned events) {
  const int number = inotify_add_watch(inotify_.get(), folder.c_str(),
                                       events | IN_MASK_ADD | IN_ONLYDIR | IN_DONT_FOLLOW);
  if (number >= 0) {
    folders_[number] = folder;
  } else if (errno != ENOENT && errno != ENOTDIR) {
    misses_events_ = true;
  }
}

void TreeWatch::watch_closely(const fs::path& folder) {
  watch(folder, changing | IN_OPEN | IN_MODIFY | IN_MOVED_FROM | IN_DELETE);
}

// Breadth first, so that the folders nearest the top get the watches.
void TreeWatch::walk(const std::string& top) {
  for (std::deque<std::string> folders{top}; !folders.empty(); folders.pop_front()) {
    const std::string& folder = folders.front();
    const int opened = open_without_links(folder, O_RDONLY | O_DIRECTORY);
    if (opened < 0) continue;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(fdopendir(opened), closedir);
    if (!listing) must(-1, "list", folder);
    if (folders_.size() < max_watches_) {
      watch(folder, changing);
    } else {
      misses_events_ = true;
    }
    while (const dirent* entry = readdir(listing.get())) {
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      const auto type = entry->d_type == DT_REG ? Type::file : type_at(opened, entry->d_name);
      if (type && visit_({folder, name, *type}) && type == Type::folder)
        folders.push_back((folder == "/" ? "/" : folder + "/") + entry->d_name);
    }
  }
}

void TreeWatch::walk_all() {
  const auto start = Clock::now();
  misses_events_ = false;
  for (const fs::path& root : roots_) walk(root);
  const auto took = Clock::now() - start;
  next_walk_ = Clock::now() + std::min(50ms + 20 * took, 1s + 4 * took);
}

void TreeWatch::read_events() {
  std::array<char, std::size_t{64} << 10> bytes;
  // A busy sandbox must not keep this from returning.
  for (int round = 0; round < 16; ++round) {
    const ssize_t size = read(inotify_.get(), bytes.data(), bytes.size());
    if (size <= 0) return;
    inotify_event event{};
    for (std::size_t at = 0; at < static_cast<std::size_t>(size); at += sizeof event + event.len) {
      std::memcpy(&event, &bytes.at(at), sizeof event);
      if ((event.mask & IN_Q_OVERFLOW) != 0) {
        misses_events_ = true;
        observe_("", "", event.mask);
      }
      if ((event.mask & IN_IGNORED) != 0) folders_.erase(event.wd);
      const auto folder = folders_.find(event.wd);
      if (folder == folders_.end() || event.len == 0) continue;
      const char* name = &bytes.at(at + sizeof event);
      observe_(folder->second, name, event.mask);
      if ((event.mask & changing) != 0)
        pending_.push_back({folder->second, name, (event.mask & appearing) != 0});
    }
  }
  observe_("", "", IN_Q_OVERFLOW);
}

void TreeWatch::finish() {
  next_walk_ = {};
  catch_up();
}

void TreeWatch::catch_up() {
  read_events();
  for (const Event& event : std::exchange(pending_, {})) {
    const fs::path path = fs::path(event.folder) / event.name;
    const auto type = type_at(AT_FDCWD, path.c_str());
    if (type && visit_({event.folder, event.name, *type}) && type == Type::folder && event.is_new)
      walk(path);
  }
  if (misses_events_ && Clock::now() >= next_walk_) walk_all();
}

}  // namespace postern::confine
