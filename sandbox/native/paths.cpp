#include "sandbox/native/paths.hpp"

#include <deque>

#include <fcntl.h>
#include <linux/openat2.h>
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
  const std::string& inner = path.native();
  const std::string& outer = folder.native();
  return !outer.empty() && inner.starts_with(outer) &&
         (outer.size() == 1 || inner.size() == outer.size() || inner[outer.size()] == '/');
}

int open_without_links(const fs::path& path, int flags, unsigned mode) {
  open_how how{.flags = static_cast<unsigned>(flags | O_CLOEXEC),
               .mode = mode,
               .resolve = RESOLVE_NO_SYMLINKS};
  return static_cast<int>(syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how));
}

}  // namespace postern::confine
