#include "sandbox/project/checkpoint/scope.hpp"

#include "base/text.hpp"
#include "sandbox/native/paths.hpp"

namespace postern::checkpoint {
namespace {

// Where one of git's one-line files points. Empty if nowhere.
fs::path named_in(const fs::path& file, std::string_view prefix = {}) {
  std::error_code absent;
  if (!fs::is_regular_file(file, absent) || fs::file_size(file, absent) > 8192) return {};
  const auto text = read_whole(file).value_or("");
  if (!text.starts_with(prefix)) return {};
  const auto line = text.substr(prefix.size(), text.find_first_of("\r\n") - prefix.size());
  return line.empty() ? fs::path() : fs::canonical(file.parent_path() / line, absent);
}

Scope scope_of(const fs::path& root, const std::function<bool(const fs::path&)>& is_writable) {
  const fs::path dot_git = root / ".git";
  std::error_code absent;
  if (fs::is_directory(fs::symlink_status(dot_git, absent))) return {root, dot_git, dot_git};
  const fs::path own = fs::is_directory(dot_git, absent) ? fs::canonical(dot_git, absent)
                                                         : named_in(dot_git, "gitdir: ");
  if (own.empty() || own == root || !fs::exists(own / "HEAD", absent)) return {root};
  // An earlier run may have written `.git`, so the other end must agree, or be granted anyway.
  if (own.parent_path().filename() == "worktrees" &&
      (named_in(own / "gitdir") == dot_git || is_writable(own)))
    return {root, own.parent_path().parent_path(), own};
  return is_writable(own) ? Scope{root, own, own} : Scope{root};
}

}  // namespace

Scope scope_around(const fs::path& working_folder, const fs::path& home,
                   const std::function<bool(const fs::path&)>& is_writable) {
  for (fs::path folder = working_folder; !confine::is_within(home, folder);
       folder = folder.parent_path()) {
    std::error_code absent;
    // Anybody can put a `.git` into a folder such as /tmp.
    if ((fs::status(folder, absent).permissions() & fs::perms::sticky_bit) != fs::perms::none)
      break;
    if (fs::exists(fs::symlink_status(folder / ".git", absent)))
      return scope_of(folder, is_writable);
  }
  return scope_of(working_folder, is_writable);
}

}  // namespace postern::checkpoint
