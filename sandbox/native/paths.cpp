#include "sandbox/native/paths.hpp"

#include <algorithm>
#include <deque>

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

namespace postern::confine {

std::optional<Resolved> resolve(const fs::path& path) {
  constexpr int max_links = 40;
  const fs::path whole = fs::absolute(path);
  std::deque<fs::path> parts(whole.begin(), whole.end());
  Resolved found;
  for (int followed = 0; !parts.empty();) {
    const fs::path part = std::move(parts.front());
    parts.pop_front();
    if (part.empty() || part == ".") continue;
    fs::path next = part == ".." ? found.path.parent_path() : found.path / part;
    std::error_code error;
    const fs::path target = fs::read_symlink(next, error);
    if (error == std::errc::invalid_argument) {
      found.path = std::move(next);
      continue;
    }
    if (error || ++followed > max_links) return std::nullopt;
    found.links.emplace(std::move(next), target);
    parts.insert(parts.begin(), target.begin(), target.end());
  }
  return found;
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return postern::is_within(path.native(), folder.native());
}

bool is_within_any(const fs::path& path, const std::vector<fs::path>& folders) {
  return std::ranges::any_of(folders,
                             [&](const fs::path& folder) { return is_within(path, folder); });
}

bool touches_any(const Resolved& found, const std::vector<fs::path>& folders) {
  return is_within_any(found.path, folders) || link_out_of(folders, found);
}

std::optional<fs::path> link_out_of(const std::vector<fs::path>& folders, const Resolved& found) {
  for (const auto& [link, target] : found.links) {
    if (is_within_any(link, folders) && !is_within_any(found.path, folders)) return link;
  }
  return std::nullopt;
}

std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator next(folder, error); !error && next != end(next);
       next.increment(error))
    entries.push_back(*next);
  return entries;
}

std::vector<fs::path> matching(const fs::path& folder, const fs::path& pattern) {
  std::vector<fs::path> paths{folder};
  for (const fs::path& part : pattern) {
    for (const fs::path& parent : std::exchange(paths, {})) {
      if (part.native().find_first_of("*?[") == std::string::npos) {
        if (access((parent / part).c_str(), F_OK) == 0) paths.push_back(parent / part);
        continue;
      }
      for (const auto& entry : entries_of(parent)) {
        if (fnmatch(part.c_str(), entry.path().filename().c_str(), FNM_PERIOD) == 0)
          paths.push_back(entry);
      }
    }
  }
  return paths;
}

bool make_folders_without_links(const fs::path& folder) {
  if (Descriptor(open_without_links(folder, O_PATH | O_DIRECTORY))) return true;
  if (errno != ENOENT || !make_folders_without_links(folder.parent_path())) return false;
  const Descriptor parent(open_without_links(folder.parent_path(), O_PATH | O_DIRECTORY));
  return mkdirat(parent.get(), folder.filename().c_str(), 0755) == 0 || errno == EEXIST;
}

void write_new_file(const fs::path& path, std::string_view text, unsigned mode) {
  const Descriptor file =
      must_open(open_without_links(path, O_WRONLY | O_CREAT | O_EXCL, 0600), "make", path);
  must_write(file, text, path);
  must(fchmod(file.get(), mode), "set the mode of", path);
}

int open_without_links(const fs::path& path, int flags, unsigned mode) {
  open_how how{.flags = static_cast<unsigned>(flags | O_CLOEXEC),
               .mode = mode,
               .resolve = RESOLVE_NO_SYMLINKS};
  return static_cast<int>(syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how));
}

}  // namespace postern::confine
