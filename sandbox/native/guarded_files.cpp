#include "sandbox/native/guarded_files.hpp"

#include <algorithm>
#include <chrono>
#include <random>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

namespace postern::confine {
namespace {

constexpr std::size_t max_warnings = 100;
constexpr off_t max_file_bytes = off_t{16} << 20;

Descriptor folder_of(const fs::path& path) {
  return Descriptor(open_without_links(path.parent_path(), O_PATH | O_DIRECTORY));
}

// The sandbox cannot take this name beforehand.
std::string with_random_ending(const fs::path& path, std::string_view word) {
  return fmt::format("{:.200}.{}-{:08x}", path.filename().string(), word, std::random_device()());
}

}  // namespace

bool GuardScope::is_writable(const fs::path& path) const {
  return path.is_absolute() && view.shows_host(path, GrantedPath::Access::write) &&
         view.place_of(path).second.source.empty();
}

void GuardScope::warn(std::string sentence) {
  if (warnings.size() >= max_warnings) sentence = "there is more of this than can be listed";
  sentence.resize(std::min<std::size_t>(sentence.size(), 8192));
  if (std::ranges::count(warnings, sentence) == 0) warnings.push_back(std::move(sentence));
}

void GuardScope::set_aside(const fs::path& path) {
  const Descriptor folder = folder_of(path);
  const fs::path aside = refused_name(path).filename();
  if (!folder ||
      renameat(folder.get(), path.filename().c_str(), folder.get(), aside.c_str()) != 0) {
    if (errno == ENOENT || errno == ELOOP || errno == ENOTDIR) return;
    must(-1, "set aside what git on the host would obey:", path);
  }
  warn(fmt::format("{} could have made git on the host run anything, so it was renamed to {}",
                   path.string(), aside.string()));
}

bool is_there(const fs::path& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0;
}

bool is_real_folder(const fs::path& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

std::vector<fs::path> paths_in(const fs::path& folder) {
  const auto entries = entries_of(folder);
  return {entries.begin(), entries.end()};
}

std::optional<std::string> read_plain(const fs::path& file) {
  const Descriptor opened(open_without_links(file, O_RDONLY | O_NONBLOCK | O_NOCTTY));
  struct stat status{};
  if (!opened || fstat(opened.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size > max_file_bytes)
    return std::nullopt;
  std::string text(status.st_size, '\0');
  const ssize_t size = read(opened.get(), text.data(), text.size());
  if (size < 0) return std::nullopt;
  text.resize(size);
  return text;
}

std::optional<std::string> read_resolved(const fs::path& file) {
  const auto found = resolve(file);
  return found ? read_plain(found->path) : std::nullopt;
}

bool replace_file(const fs::path& file, std::string_view text) {
  const Descriptor folder = folder_of(file);
  const std::string draft = with_random_ending(file, "draft");
  struct stat old{};
  if (!folder) return false;
  if (fstatat(folder.get(), file.filename().c_str(), &old, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(old.st_mode)) {
    fstat(folder.get(), &old);
    old.st_mode = 0600;
  }
  const Descriptor opened(
      openat(folder.get(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!opened) return false;
  // Only root may give a file away, and only root has to.
  const bool is_owned = fchown(opened.get(), old.st_uid, old.st_gid) == 0 || geteuid() != 0;
  if (is_owned && write_all(opened.get(), text) && fchmod(opened.get(), old.st_mode & 0777) == 0 &&
      renameat(folder.get(), draft.c_str(), folder.get(), file.filename().c_str()) == 0)
    return true;
  const int error = errno;
  unlinkat(folder.get(), draft.c_str(), 0);
  errno = error;
  return false;
}

bool overwrite_file(const fs::path& file, std::string_view text) {
  const Descriptor opened(open_without_links(file, O_WRONLY | O_NONBLOCK | O_NOCTTY));
  struct stat old{};
  if (!opened || fstat(opened.get(), &old) != 0 || !S_ISREG(old.st_mode) ||
      old.st_size > max_file_bytes)
    return false;
  // Room first, so that a full disk leaves the old text. Until it is cut, a shorter one is followed
  // by empty lines.
  std::string padded(text);
  padded.resize(std::max<std::size_t>(text.size(), old.st_size), '\n');
  std::string room(padded.size() - old.st_size, '\n');
  return pwrite(opened.get(), room.data(), room.size(), old.st_size) == std::ssize(room) &&
         pwrite(opened.get(), padded.data(), padded.size(), 0) == std::ssize(padded) &&
         ftruncate(opened.get(), std::ssize(text)) == 0;
}

fs::path refused_name(const fs::path& path) {
  return path.parent_path() / with_random_ending(path, "refused");
}

GitLock::GitLock(const fs::path& file)
    : folder_(folder_of(file)), name_(file.filename().string() + ".lock") {
  for (int tries = 0; tries < 50; ++tries) {
    is_held_ = mknodat(folder_.get(), name_.c_str(), S_IFREG | 0600, 0) == 0;
    if (is_held_ || errno != EEXIST) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

GitLock::~GitLock() {
  if (is_held_) unlinkat(folder_.get(), name_.c_str(), 0);
}

}  // namespace postern::confine
