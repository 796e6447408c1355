#include "sandbox/native/git_folder.hpp"

#include <algorithm>
#include <fstream>

#include <sys/stat.h>

#include "base/text.hpp"

namespace postern::confine {
namespace {

bool is_there(const fs::path& path) {
  std::error_code absent;
  return fs::exists(fs::symlink_status(path, absent));
}

void add_git_folder(const fs::path& git, std::vector<fs::path>& controls) {
  if (is_there(git / "config")) mkdir((git / "hooks").c_str(), 0777);
  for (const char* name : {"config", "config.worktree", "commondir", "hooks"}) {
    if (is_there(git / name)) controls.push_back(git / name);
  }
  // A submodule's name may have slashes in it.
  for (const char* name : {"modules", "worktrees"}) {
    std::error_code error;
    for (fs::recursive_directory_iterator at(git / name, error), end; at != end;
         at.increment(error)) {
      if (at->is_symlink(error) || !is_there(at->path() / "HEAD")) continue;
      at.disable_recursion_pending();
      add_git_folder(at->path(), controls);
    }
  }
}

// `core.hooksPath`, and the files that are included.
void add_named_paths(const fs::path& folder, std::vector<fs::path>& controls) {
  std::error_code absent;
  if (!fs::is_regular_file(folder / ".git/config", absent)) return;
  std::ifstream config(folder / ".git/config");
  for (std::string line; std::getline(config, line);) {
    const auto key = trim(cut(line, '=').first);
    std::string value(trim(cut(cut(line, '=').second, '\r').first));
    std::erase(value, '"');
    if (value.empty()) continue;
    if (iequals(key, "hooksPath")) controls.push_back(folder / value);
    if (iequals(key, "path")) controls.push_back(folder / ".git" / value);
  }
}

}  // namespace

std::vector<fs::path> git_controls(const fs::path& folder) {
  std::error_code absent;
  if (fs::is_regular_file(folder / ".git", absent)) return {folder / ".git"};
  std::vector<fs::path> controls;
  add_git_folder(folder / ".git", controls);
  add_named_paths(folder, controls);
  return controls;
}

std::vector<fs::path> disarm_new_git_controls(const std::vector<fs::path>& before) {
  std::vector<fs::path> found;
  for (const fs::path& control : before) {
    if (control.filename() != "config") continue;
    for (const char* name : {"commondir", "config.worktree"}) {
      const fs::path file = control.parent_path() / name;
      if (!is_there(file) || std::ranges::count(before, file) > 0) continue;
      const auto aside = file.string() + ".refused-" + std::to_string(getpid());
      must(rename(file.c_str(), aside.c_str()), "set aside what git would obey:", file);
      found.push_back(file);
    }
  }
  return found;
}

}  // namespace postern::confine
