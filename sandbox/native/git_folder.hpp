// Where a repository's parts lie. This reads files and runs nothing, and believes no pointer that a
// sandbox could have written alone.
#pragma once

#include "sandbox/native/view.hpp"

namespace postern::confine {

struct Repository {
  // The one whose work tree holds `folder`, which has no link in it. Nothing if there is none, or
  // if its `.git` names a git folder that does not name it in return.
  static std::optional<Repository> around(const fs::path& folder);
  // The same, if `work_tree` is its top.
  static std::optional<Repository> at(const fs::path& work_tree);

  // The common folder itself, where the main work tree is not its parent.
  fs::path main_work_tree() const;

  fs::path work_tree;
  fs::path git_dir;     // Has HEAD and the index.
  fs::path common_dir;  // Has the objects, refs, hooks and configuration.
};

// Where a `.git` folder, file or link leads.
std::optional<fs::path> git_dir_named_by(const fs::path& dot_git);
// Whether git would take it for one, under whatever name.
bool is_git_dir(const fs::path& folder);
fs::path common_dir_of(const fs::path& git_dir);

// Adds what git needs where the working folder is a subfolder, a linked worktree or a submodule.
void grant_repository(ViewRequest& request);

// What the user's git prints, if it succeeds. It is never one that lies in `writable`.
class HostGit {
 public:
  explicit HostGit(const std::vector<fs::path>& writable);

  std::optional<std::string> run(std::vector<std::string> words) const;
  // In a repository, with its hooks and its file system monitor turned off.
  std::optional<std::string> run_in(const fs::path& git_dir, const fs::path& work_tree,
                                    std::vector<std::string> words) const;

 private:
  fs::path program_ = "/usr/bin/git";
};

}  // namespace postern::confine
