// Reading and changing files, on the host, that a running sandbox can swap for links or pipes.
#pragma once

#include <set>
#include <vector>

#include "sandbox/native/view.hpp"

namespace postern::confine {

// Inside every sandbox: its copies of git's files.
constexpr std::string_view git_copies_folder = "/run/postern/git";

// What the guards of one sandbox share.
struct GuardScope {
  // Whether the sandbox's mounts let it change the host's file at this path.
  bool is_writable(const fs::path& path) const;
  // Once for each sentence, up to a limit.
  void warn(std::string sentence);
  // Renames it to a name that git ignores, and warns.
  void set_aside(const fs::path& path);

  View view;
  fs::path state_dir;
  fs::path copies;        // The host's path of `git_copies_folder`.
  fs::path empty_folder;  // The sandbox cannot reach it.
  std::vector<std::string> warnings;
};

// A link counts, wherever it leads.
bool is_there(const fs::path& path);
bool is_real_folder(const fs::path& path);
// Empty if it cannot be read.
std::vector<fs::path> paths_in(const fs::path& folder);

// Nothing unless it is a regular file of at most 16 MiB, with no link on the way.
std::optional<std::string> read_plain(const fs::path& file);
// The same, but through links.
std::optional<std::string> read_resolved(const fs::path& file);
// Renames a new file over it, with the same mode and owner. Follows no link. False on failure.
bool replace_file(const fs::path& file, std::string_view text);
// Keeps the file itself, and so any mount on it. Follows no link. False on failure.
bool overwrite_file(const fs::path& file, std::string_view text);
fs::path refused_name(const fs::path& path);

// git's own lock on a file. One that stays taken is passed over, since a sandbox can leave one.
class GitLock {
 public:
  explicit GitLock(const fs::path& file);
  GitLock(const GitLock&) = delete;
  GitLock& operator=(const GitLock&) = delete;
  ~GitLock();

 private:
  Descriptor folder_;
  std::string name_;
  bool is_held_ = false;
};

}  // namespace postern::confine
